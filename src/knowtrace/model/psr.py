"""The predictive state representation that the `skt` method learns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

    from knowtrace.kernels.arrays import Floats


@dataclass(frozen=True, eq=False)
class PSR:
    """One skill's representation. A state is a vector (1, s), and a larger s expects more right answers."""

    initial_state: "Floats"
    operators: Mapping[str, "Floats"]
    """A 2 x 2 matrix for each of "wrong", "right", and the dummy symbols "start" and "end". `operator @ state`
    has the symbol's probability as its first entry, and is the next state once divided by it."""
    singular_values: "Floats"
    """Of the centred, whitened covariance of future and past. BKT expects one to stand out."""
    states: "pl.DataFrame"
    """The state estimates: `history` (oldest first; 1 right, 0 wrong, . blank), `state` (s) and `positions`."""
    transformation_points: tuple[float, float]
    """The values of s that the scan took for surely unknown and surely known."""
