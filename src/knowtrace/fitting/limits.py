"""From constraints, bounds, fixed values and priors to each skill's box. Contradictions are refused by name."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from knowtrace.core.checks import suggestion
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.parameters import FORGET, GUESS, LEARN, NAMES, PRIOR, SLIP
from knowtrace.core.region import forget_range, learn_limit_line
from knowtrace.fitting.options import Options, PerSkill
from knowtrace.kernels.arrays import Floats
from knowtrace.kernels.box import HIGH, LOW
from knowtrace.kernels.likelihood import HITS, MISSES

_PER_SKILL = ("bounds", "fixed", "beta_priors")
_ROUNDING = 1e-12
_BAKER_LIMITS = {GUESS: 0.3, SLIP: 0.1}


def named_skills(options: Options) -> dict[str, str]:
    """Skill -> an option that names it."""
    return {
        skill: option
        for option in _PER_SKILL
        for values in getattr(options, option).values()
        if isinstance(values, Mapping)
        for skill in values
    }


def check_named_skills(options: Options, skills: Collection[str]) -> None:
    named = named_skills(options)
    for skill in sorted(named.keys() - skills if named else ()):
        raise KnowtraceError(
            f"{named[skill]} names skill {quoted(skill)}, which is not in the log.{suggestion(skill, skills)}"
        )


def limits_and_priors(options: Options, skills: Sequence[str | None]) -> tuple[Floats, Floats]:
    """`limits` and `pseudo` of a `Problem`. A skill of None gets what applies to all skills."""
    common_limits, common_priors = _one_skill(options, None)
    limits, priors = np.tile(common_limits, (len(skills), 1, 1)), np.tile(common_priors, (len(skills), 1))
    if named := named_skills(options):
        for index, skill in enumerate(skills):
            if skill in named:
                limits[index], priors[index] = _one_skill(options, skill)
    return limits, priors


def _applying(values: PerSkill, skill: str | None) -> dict[str, Any]:
    chosen = {name: value.get(skill) if isinstance(value, Mapping) else value for name, value in values.items()}
    return {name: value for name, value in chosen.items() if value is not None}


def _one_skill(options: Options, skill: str | None) -> tuple[Floats, Floats]:
    bounds, fixed, beta_priors = (_applying(getattr(options, option), skill) for option in _PER_SKILL)

    def refuse(names: Sequence[str], other: str) -> NoReturn:
        settings = [f"fixed {name}={fixed[name]:g}" for name in names if name in fixed]
        settings += [f"bounds {name}={bounds[name][0]:g}:{bounds[name][1]:g}" for name in names if name in bounds]
        where = "" if skill is None else f" for skill {quoted(skill)}"
        raise KnowtraceError(f"Options contradict each other{where}: {' and '.join(settings)}{other}.")

    limits, priors = np.array([[0.0] * 5, [1.0] * 5]), np.zeros(10)
    low, high = limits[LOW], limits[HIGH]
    for index, name in enumerate(NAMES):
        low[index], high[index] = bounds.get(name, (0.0, 1.0))
        if name in fixed:
            if not low[index] <= fixed[name] <= high[index]:
                refuse([name], "")
            if name in beta_priors:
                refuse([name], f", and beta_priors for {name}, which could then have no effect")
            low[index] = high[index] = fixed[name]
        if name in beta_priors:
            priors[[HITS + index, MISSES + index]] = np.subtract(beta_priors[name], 1.0)

    if options.method == "grid":
        for index, limit in _BAKER_LIMITS.items():
            if NAMES[index] not in bounds and NAMES[index] not in fixed:
                high[index] = limit
    if not options.forgetting:
        off = ", but forgetting is off. Turn it on, or drop the setting"
        if high[FORGET] > 0.0 and ("forget" in bounds or "forget" in fixed):
            refuse(["forget"], off)
        if "forget" in beta_priors:
            refuse([], f"beta_priors for forget{off}")
        high[FORGET] = 0.0
    if options.constraints == "none":
        return limits, priors

    under = f", but constraints={quoted(options.constraints)}"
    way_out = '. Loosen the setting, or use constraints="none"'
    if options.constraints == "half":
        for index in GUESS, SLIP:
            if low[index] >= 0.5:
                refuse([NAMES[index]], f"{under} keeps {NAMES[index]} under 0.5{way_out}")
            high[index] = min(high[index], 0.5)

    ceiling = options.ceiling
    at_threshold = f"{under} with threshold={options.threshold:g}"
    if low[PRIOR] > ceiling + _ROUNDING:
        refuse(["prior"], f"{at_threshold} keeps the prior at {ceiling:g} or less{way_out}")
    high[PRIOR] = max(min(high[PRIOR], ceiling), low[PRIOR])
    if low[GUESS] + low[SLIP] >= 1.0 - 1e-9:
        refuse(["guess", "slip"], f"{under} keeps guess + slip under 1{way_out}")
    if high[LEARN] == 0.0:
        refuse(["learn"], f"{under} keeps learn above 0{way_out}")
    if low[FORGET] >= 1.0 - 1e-9:
        refuse(["forget"], f"{under} keeps learn + forget under 1{way_out}")

    least_u = low[SLIP] / (1.0 - low[GUESS])
    allowed = forget_range(max(low[LEARN] - _ROUNDING, 0.0), least_u, ceiling)
    if allowed is None or allowed[0] > high[FORGET] or allowed[1] < low[FORGET]:
        top, slope = learn_limit_line(low[FORGET], ceiling)
        refuse(
            ["learn", "forget", "guess", "slip"],
            f"{at_threshold} keeps learn at {top - slope * least_u:.4g} or less here, so that wrong answers cannot "
            f"lead to mastery{way_out}",
        )
    low[FORGET], high[FORGET] = max(low[FORGET], allowed[0]), min(high[FORGET], allowed[1])
    return limits, priors
