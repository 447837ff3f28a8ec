"""The `Model`: what it tells about a log, and how it is stored."""
