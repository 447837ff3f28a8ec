"""The mathematics of one belief, and what every layer shares. Standard library only."""
