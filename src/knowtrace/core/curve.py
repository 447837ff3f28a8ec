"""The closed form of the hidden Markov model (van de Sande eqs. 4 to 7). The first opportunity is j = 0."""

import math
from typing import NamedTuple

from knowtrace.core.parameters import Parameters


class Curve(NamedTuple):
    """P(right at opportunity j) = asymptote - amplitude * exp(-rate * j)."""

    asymptote: float
    amplitude: float
    rate: float | None
    """None where learn + forget is over 1, so that the curve swings about its asymptote."""


def _known_at_last(p: Parameters) -> float:
    return p.learn / (p.learn + p.forget) if p.forget else 1.0


def known_at(p: Parameters, opportunity: int) -> float:
    """Eq. 4: P(known), before any answer is seen."""
    return _known_at_last(p) - (_known_at_last(p) - p.prior) * (1.0 - p.learn - p.forget) ** opportunity


def curve(p: Parameters) -> Curve:
    """Without forgetting: 1 - S, A of eq. 6, and beta."""
    gap, change = 1.0 - p.slip - p.guess, p.learn + p.forget
    rate = -math.log1p(-change) if change < 1.0 else math.inf if change == 1.0 else None
    return Curve(p.guess + gap * _known_at_last(p), gap * (_known_at_last(p) - p.prior), rate)


def guess_for(asymptote: float, amplitude: float, prior: float) -> float | None:
    """Eq. 6 solved for the guess; None where no single probability gives this curve."""
    return _probability(asymptote - amplitude / (1.0 - prior)) if prior < 1.0 else None


def prior_for(asymptote: float, amplitude: float, guess: float) -> float | None:
    """Eq. 6 solved for the prior; None where no single probability gives this curve."""
    return _probability(1.0 - amplitude / (asymptote - guess)) if guess != asymptote else None


def _probability(value: float) -> float | None:
    return min(max(value, 0.0), 1.0) if -1e-9 <= value <= 1.0 + 1e-9 else None
