"""The options of `fit`, checked, with each method's defaults filled in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeAlias

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, listed, quoted
from knowtrace.core.parameters import DEFAULT_THRESHOLD, NAMES
from knowtrace.core.region import ceiling_for
from knowtrace.model.effects import FIRST_ANSWER, Context
from knowtrace.model.model import Model, checked_model

DEFAULT_POOLING = 4.0
CONSTRAINTS = ("valid", "half", "none")

_BY_LIKELIHOOD = {
    "pooling": DEFAULT_POOLING,
    "beta_priors": {},
    "intervals": True,
    "iterations": 200,
    "tolerance": 1e-4,
}
_RICHER: dict[str, Any] = {"by": {}, "ability": False, "item_effects": False, "drift": None}
METHODS: dict[str, dict[str, Any]] = {
    "auto": {**_BY_LIKELIHOOD, "start": None, "iterations": 500, "tolerance": 1e-5, **_RICHER},
    "em": {**_BY_LIKELIHOOD, "start": None, "starts": None, "seed": 0},
    "spectral": {"past": 10},
    "skt": {"past": 10, "future": 6},
    "sem": {**_BY_LIKELIHOOD, "past": 10},
    "grid": {},
}
"""Method -> the options that only some methods take, with this method's defaults."""

PerSkill: TypeAlias = Mapping[str, Any]
"""Parameter -> a value for all skills, or parameter -> skill -> value."""


@dataclass(frozen=True)
class Options:
    method: str
    forgetting: bool
    threshold: float
    constraints: str
    bounds: PerSkill
    fixed: PerSkill
    beta_priors: PerSkill
    keep_skills: bool
    pooling: float = 0.0
    start: Model | None = None
    iterations: int = 0
    tolerance: float = 0.0
    starts: int | None = None
    seed: int = 0
    intervals: bool = False
    past: int = 0
    future: int = 0
    by: Mapping[str, str] = field(default_factory=dict)
    ability: bool = False
    item_effects: bool = False
    drift: float | None = None

    @property
    def terms(self) -> dict[str, list[str]]:
        """Column -> the parameters that vary with it."""
        pairs = {*self.by.items(), *[("guess", "item"), ("slip", "item")] * self.item_effects}
        return {by: [name for name in NAMES if (name, by) in pairs] for by in sorted({by for _, by in pairs})}

    @property
    def is_richer(self) -> bool:
        return bool(self.by or self.ability or self.item_effects)

    @property
    def needs_items(self) -> bool:
        return any(Context.of(by).column == "item" for by in self.terms)

    @property
    def ceiling(self) -> float:
        """The most that wrong answers may make of the belief; 0 where the valid region is not imposed."""
        return 0.0 if self.constraints == "none" else ceiling_for(self.threshold)

    def record(self) -> dict[str, Any]:
        """The options that applied, for the model file."""
        names = ["forgetting", "constraints", "bounds", "fixed", *METHODS[self.method]]
        return {name: getattr(self, name) for name in names if name != "start"}


OPTION_NAMES = tuple(option.name for option in fields(Options))


def checked_options(given: Mapping[str, Any]) -> Options:
    """Options from the caller's values, in which None stands for the default."""
    given = {name: value for name, value in given.items() if value is not None}
    method = checks.choice("method", given.get("method", "auto"), METHODS)
    shared = {
        "method": method,
        "forgetting": False,
        "threshold": DEFAULT_THRESHOLD,
        "constraints": "valid",
        "bounds": {},
        "fixed": {},
        "keep_skills": False,
    }
    values: dict[str, Any] = {"beta_priors": {}} | shared | METHODS[method]
    for name, value in given.items():
        value = _CHECKS[name](name, value)
        if name in shared or name in METHODS[method]:
            values[name] = value
        elif value or name not in ("pooling", "beta_priors", "intervals", *_RICHER):  # Asking for none is no conflict.
            takers = [other for other in METHODS if name in METHODS[other]]
            raise KnowtraceError(f"Method {quoted(method)} does not take {name}; it is for {listed(takers)}.")
    if method in ("spectral", "skt"):  # Setting their estimate of it to 0 afterwards would predict poorly.
        values["forgetting"] = True
    options = Options(**values)
    if method == "grid" and options.forgetting:
        raise KnowtraceError('Method "grid" does not take forgetting: it searches four parameters. Use "auto".')
    if options.keep_skills and options.start is None:
        raise KnowtraceError("keep_skills keeps skills of the model in start, but no start is given.")
    if options.drift is not None and not options.ability:
        raise KnowtraceError("drift is the chance that a student's ability changes, so it needs ability=True.")
    if "forget" in options.by and not options.forgetting:
        raise KnowtraceError("by lets forget vary, but forgetting is off. Turn it on, or drop the setting.")
    for name in options.by.keys() & {name for name, value in options.fixed.items() if not isinstance(value, Mapping)}:
        raise KnowtraceError(f"Options contradict each other: {name} is both in fixed and in by.")
    if options.is_richer and given.get("intervals"):
        raise KnowtraceError("intervals are for plain BKT, without by, ability or item_effects.")
    # A tolerance of 0 leaves it to a richer fit, which chooses one by the size of the log.
    return replace(options, intervals=False, tolerance=given.get("tolerance", 0.0)) if options.is_richer else options


def _checked_by(option: str, values: Any) -> dict[str, str]:
    if not isinstance(values, Mapping):
        raise KnowtraceError('by must map parameter names to columns, such as {"guess": "template"}.')
    for name, by in values.items():
        checks.choice("A parameter in by", name, NAMES)
        kind = Context.of(checks.text(f"The column in by for {name}", by)).kind
        if kind == "first" and (name, by) != ("prior", FIRST_ANSWER):
            raise KnowtraceError(
                f'by cannot give {quoted(by)} for {name}: "first:" is only for prior="{FIRST_ANSWER}".'
            )
        if name == "prior" and kind in ("previous", "pair"):
            raise KnowtraceError(f"The prior cannot vary with {quoted(by)}: no answer comes before the first.")
    return dict(values)


def _per_skill(check: Callable[[str, Any], Any]) -> Callable[[str, Any], PerSkill]:
    def check_all(option: str, values: Any) -> PerSkill:
        if not isinstance(values, Mapping):
            raise KnowtraceError(f"{option} must map parameter names to values, such as {_EXAMPLES[option]}.")
        checked = {}
        for name, value in values.items():
            place = f"{option} for {checks.choice(f'A parameter in {option}', name, NAMES)}"
            if isinstance(value, Mapping):
                by_skill = value.items()
                checked[name] = {checks.id_text(k): check(f"{place} of skill {quoted(k)}", v) for k, v in by_skill}
            else:
                checked[name] = check(place, value)
        return checked

    return check_all


def _pair(place: str, value: Any, low: float, high: float) -> list[float]:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        raise KnowtraceError(f"{place} must be a pair of numbers, not {quoted(value)}.")
    return [checks.number(f"Each of the {place}", number, low, high) for number in value]


def _interval(place: str, value: Any) -> list[float]:
    low, high = _pair(place, value, 0.0, 1.0)
    if low > high:
        raise KnowtraceError(f"{place} run from {low:g} down to {high:g}. Give the lower bound first.")
    return [low, high]


_EXAMPLES = {"bounds": '{"guess": (0, 0.3)}', "fixed": '{"slip": 0.1}', "beta_priors": '{"learn": (2, 8)}'}
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "method": lambda name, value: value,
    "forgetting": checks.flag,
    "threshold": lambda name, value: checks.threshold(value),
    "constraints": lambda name, value: checks.choice(name, value, CONSTRAINTS),
    "bounds": _per_skill(_interval),
    "fixed": _per_skill(lambda place, value: checks.number(place, value, 0.0, 1.0)),
    # Below 1 a Beta density has no maximum.
    "beta_priors": _per_skill(lambda place, value: _pair(place, value, 1.0, 1e12)),
    "by": _checked_by,
    "ability": checks.flag,
    "item_effects": checks.flag,
    "drift": lambda name, value: checks.number(name, value, 0.0, 0.5),
    "keep_skills": checks.flag,
    "intervals": checks.flag,
    "pooling": lambda name, value: checks.number(name, value, 0.0, 1e12),
    "start": lambda name, value: checked_model(value, name),
    "iterations": lambda name, value: checks.whole(name, value, 1, 10_000),
    "starts": lambda name, value: checks.whole(name, value, 1, 1000),
    "seed": lambda name, value: checks.seed(value),
    "past": lambda name, value: checks.whole(name, value, 1, 18),
    "future": lambda name, value: checks.whole(name, value, 1, 12),
    "tolerance": lambda name, value: checks.number(name, value, 0.0),
}
