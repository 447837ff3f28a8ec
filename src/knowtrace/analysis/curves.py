"""Learning curves: the share of right answers by opportunity, and van de Sande's three-parameter fit to it."""

import math
from typing import Any, Unpack

import numpy as np
import polars as pl

from knowtrace.core import checks
from knowtrace.core.curve import guess_for, prior_for
from knowtrace.core.errors import KnowtraceError
from knowtrace.core.parameters import NAMES
from knowtrace.core.progress import begin_stage
from knowtrace.core.reading import ReadOptions
from knowtrace.kernels.curves import (
    ANSWERS,
    END,
    LOG_LIKELIHOOD,
    PREDICTED,
    RATE,
    RIGHTS,
    SQUARES,
    START,
    by_opportunity,
    fit_all,
)
from knowtrace.logs.read import as_log
from knowtrace.model.filtering import Wanted, trace
from knowtrace.model.model import Model, checked_model
from knowtrace.model.tracing import log_for, matched_parameters

CRITERIA = ("likelihood", "squares")


def fit_curves(
    data: Any,
    criterion: str = "likelihood",
    *,
    prior: float | None = None,
    guess: float | None = None,
    **options: Unpack[ReadOptions],
) -> pl.DataFrame:
    """Fit `asymptote - amplitude * exp(-rate * j)` to each skill's answers by opportunity j, and a power law.

    A negative amplitude is negative learning. A skill with fewer than three opportunities gets nulls.

    Args:
        data: a path, a table or a `Log`.
        criterion: "likelihood" for maximum likelihood, or "squares" for least squares.
        prior, guess: the curve cannot tell these two apart. Give one, and the other is worked out (eq. 6).
        options: as for `read_log`.

    Returns:
        skill, answers, opportunities; asymptote, amplitude, rate, log_likelihood and squares, and the same for
        `asymptote - amplitude * (j + 1) ** -rate` with the prefix power_; better, and its advantage by the
        criterion; and the slip and learn that the exponential stands for.
    """
    squares = checks.choice("criterion", criterion, CRITERIA) == "squares"
    _check_one_of(prior, guess)
    log = as_log(data, options)
    counts, offsets = by_opportunity(log.sequences)
    begin_stage("Fitting curves")
    columns: dict[str, Any] = {}
    for prefix in "", "power_":
        fits = fit_all(counts, offsets, bool(prefix), squares).T
        names = (prefix + name for name in ("asymptote", "amplitude", "rate", "log_likelihood", "squares"))
        columns |= dict(
            zip(names, (fits[END], fits[END] - fits[START], *fits[[RATE, LOG_LIKELIHOOD, SQUARES]]), strict=True)
        )
    lead = (
        columns["power_squares"] - columns["squares"]
        if squares
        else columns["log_likelihood"] - columns["power_log_likelihood"]
    )
    columns["better"] = np.select([lead > 1e-6, lead < -1e-6], ["exponential", "power"], "neither")
    columns |= {"advantage": np.abs(lead), "slip": 1.0 - columns["asymptote"], "learn": -np.expm1(-columns["rate"])}
    table = pl.DataFrame(columns)
    if prior is not None or guess is not None:
        pairs = [_pair(top, amplitude, prior, guess) for top, amplitude in table["asymptote", "amplitude"].rows()]
        table = table.hstack(pl.DataFrame(pairs, {"prior": float, "guess": float}, orient="row"))

    sizes = {"answers": counts[:, ANSWERS], "opportunities": counts[:, ANSWERS] > 0}
    head = pl.DataFrame(
        {name: np.add.reduceat(values.astype(np.int64), offsets[:-1]) for name, values in sizes.items()}
    )
    table = table.select(pl.when(head["opportunities"] >= 3).then(pl.all()).name.keep())
    return pl.DataFrame([log.skills.names.alias("skill"), *head, *table])


def observed_curves(data: Any, model: Model | None = None, **options: Unpack[ReadOptions]) -> pl.DataFrame:
    """One row for each skill and opportunity (from 0): the students who answered, and the share observed right.

    With a model, `predicted` is its mean prediction for those same students. Where a tutor stops those who do
    well, that, and not the closed form, is what the observed curve should match.
    """
    log, chances = as_log(data, options) if model is None else log_for(checked_model(model), data, options), None
    if model is not None:
        matched_parameters(model, log)
        chances = trace(model, log, Wanted.CHANCES).each.p_correct
    counts, offsets = by_opportunity(log.sequences, chances)
    used = np.flatnonzero(counts[:, ANSWERS])
    skills, counts = np.searchsorted(offsets, used, side="right") - 1, counts[used]
    table = pl.DataFrame({
        "skill": log.skills.names.gather(skills),
        "opportunity": used - offsets[skills],
        "students": counts[:, ANSWERS].astype(np.int64),
        "observed": counts[:, RIGHTS] / counts[:, ANSWERS],
        "predicted": counts[:, PREDICTED] / counts[:, ANSWERS],
    })  # fmt: skip
    return table.drop("predicted") if model is None else table


def curve_family(
    asymptote: float,
    amplitude: float,
    rate: float,
    *,
    prior: float | None = None,
    guess: float | None = None,
    points: int = 21,
) -> pl.DataFrame:
    """The parameters, without forgetting, that all have this curve (van de Sande's Figure 2).

    Give `prior` or `guess` for the one member that has it; otherwise there are `points` members, spread evenly
    from a prior of 0 to the highest that the curve allows. Columns: prior, learn, forget, guess, slip.
    """
    asymptote = checks.number("asymptote", asymptote, 0.0, 1.0)
    amplitude = checks.number("amplitude", amplitude, asymptote - 1.0, asymptote)
    learn = 1.0 if rate == math.inf else -math.expm1(-checks.number("rate", rate, 0.0))
    _check_one_of(prior, guess)
    if prior is None and guess is None:
        # The family ends where the guess reaches 0, or 1 under negative learning.
        last = prior_for(asymptote, amplitude, float(amplitude < 0)) if amplitude else 1.0
        priors = np.linspace(0.0, last or 0.0, checks.whole("points", points, 2, 100_000)).tolist()
        pairs = [_pair(asymptote, amplitude, value, None) if amplitude else (value, asymptote) for value in priors]
    elif None in (pairs := [_pair(asymptote, amplitude, prior, guess)])[0]:
        given, other = ("prior", "guess") if guess is None else ("guess", "prior")
        raise KnowtraceError(f"With this {given}, no single {other} from 0 to 1 gives an amplitude of {amplitude:g}.")
    return pl.DataFrame(
        [(pair[0], learn, 0.0, pair[1], 1.0 - asymptote) for pair in pairs], dict.fromkeys(NAMES, float), orient="row"
    )


def _check_one_of(prior: float | None, guess: float | None) -> None:
    if prior is not None and guess is not None:
        raise KnowtraceError("Give prior or guess, not both: the curve then settles the other.")
    for name, value in ("prior", prior), ("guess", guess):
        if value is not None:
            checks.number(name, value, 0.0, 1.0)


def _pair(
    asymptote: float, amplitude: float, prior: float | None, guess: float | None
) -> tuple[float | None, float | None]:
    if prior is not None:
        return prior, guess_for(asymptote, amplitude, prior)
    assert guess is not None
    return prior_for(asymptote, amplitude, guess), guess
