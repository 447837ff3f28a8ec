"""The five parameters and the three outcomes, in the order that every array uses."""

from typing import NamedTuple


class Parameters(NamedTuple):
    """One skill's P(L0), P(T), P(F), P(G) and P(S)."""

    prior: float
    learn: float
    forget: float
    guess: float
    slip: float


NAMES = Parameters._fields
PRIOR, LEARN, FORGET, GUESS, SLIP = range(5)

WRONG, RIGHT, NO_EVIDENCE = 0, 1, -1

DEFAULT_THRESHOLD = 0.95
