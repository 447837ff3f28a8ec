"""The `Model`. Importing it needs neither Polars nor Numba: each method imports what it uses."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError, printable, quoted
from knowtrace.core.files import FilePath, replacing
from knowtrace.core.findings import Finding, findings
from knowtrace.core.parameters import DEFAULT_THRESHOLD, NAMES, Parameters
from knowtrace.core.reading import ReadOptions
from knowtrace.model import display
from knowtrace.model.columns import Columns, given_fields
from knowtrace.model.effects import Effects
from knowtrace.model.file import to_json
from knowtrace.model.variants import variant_errors

if TYPE_CHECKING:
    import polars as pl

    from knowtrace.model.psr import PSR
    from knowtrace.model.tracer import Tracer


@dataclass(frozen=True, repr=False)
class Model:
    """BKT parameters for each skill. `fit`, `load` and `Model.from_params` make one."""

    columns: Columns
    """What `params()` shows, as plain lists."""
    pooled: Parameters
    """The parameters of a skill that the model has not seen."""
    threshold: float
    """The belief at which a skill counts as mastered."""
    method: str
    fit_options: Mapping[str, Any] = field(default_factory=dict)
    read_options: Mapping[str, Any] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """What `trace` and `psr` show. It is not saved."""
    effects: Effects | None = None
    """Classes and ability. With them, `columns` holds the values for a typical student and item."""

    @classmethod
    def from_params(cls, table: Any, threshold: float = DEFAULT_THRESHOLD) -> "Model":
        """A model from a table with columns skill, prior, learn, guess, slip and, optionally, forget.

        The table may be a path, a pandas, Polars or Arrow table, a dict of columns or a list of rows as dicts.
        pyBKT's `params()` is understood too. Any probabilities are accepted, safe or not.
        """
        from knowtrace.model.params_table import read_params

        return cls(**given_fields(*read_params(table)), threshold=checks.threshold(threshold))

    @property
    def skills(self) -> Sequence[str]:
        return tuple(self.columns["skill"])

    @property
    def population(self) -> Sequence[float]:
        """The share of students at each ability level."""
        return self.effects.population if self.effects else (1.0,)

    def params(self) -> "pl.DataFrame":
        """One row for each skill: its parameters, the data behind them, and how its fit ended."""
        from knowtrace.model.params_table import params_table

        return params_table(self.columns)

    def predict(self, data: Any, state: "Tracer | None" = None, **options: Unpack[ReadOptions]) -> Any:
        """`data` with p_correct, known_before, known_after and seen added, as the caller's kind of table.

        p_correct and known_before use the student's earlier answers only. Rows that `read_log` leaves out stay,
        with nulls. For a `Log`, the result has one row for each row of `log.answers`.
        With a `state`, students go on from where that tracer has them; it is not changed.
        """
        from knowtrace.model.tracing import predict

        return predict(self, data, options, state)

    def mastery(self, data: Any, threshold: float | None = None, **options: Unpack[ReadOptions]) -> "pl.DataFrame":
        """One row for each student and skill: student, skill, answers, known, mastered, seen.

        A skill is mastered when the latest belief reaches the threshold and the student has had it right at
        least once.
        """
        from knowtrace.model.tracing import mastery

        return mastery(self, data, self.threshold_or(threshold), options)

    def hindsight(self, data: Any, **options: Unpack[ReadOptions]) -> Any:
        """`data` with known_in_hindsight added: P(known at this row), given all of the student's answers.

        It looks at this answer and at later ones, so it must never be scored as a prediction.
        """
        from knowtrace.model.tracing import hindsight

        return hindsight(self, data, options)

    def fixed_points(self) -> "pl.DataFrame":
        """Where runs of wrong or right answers take the belief, and the limit on learn (eqs. 13, 14 and 16).

        Columns: skill, wrong_stable, wrong_unstable, right_stable, right_unstable, learn_limit. A point that
        does not exist is null. A richer model has a row for each class and ability level, named by the further
        columns by, class and ability.
        """
        from knowtrace.model.properties import fixed_points_table

        return fixed_points_table(self)

    def classes(self) -> "pl.DataFrame":
        """skill, by, class, answers and the five parameters: each class of a richer model, at average ability."""
        from knowtrace.model.properties import classes_table

        if not self.effects or not self.effects.terms:
            raise KnowtraceError("This model has no classes. Fit it with by or item_effects.")
        return classes_table(self, self.effects)

    def items(self) -> "pl.DataFrame":
        """skill, item, answers, difficulty, guess, slip. Difficulty is in log-odds; 0 is typical for the skill."""
        from knowtrace.model.properties import items_table

        for term in self.effects.terms if self.effects else ():
            if self.effects and term.by == "item" and term.offsets.keys() & {"guess", "slip"}:
                return items_table(self, self.effects, term)
        raise KnowtraceError("This model has no item difficulties. Fit it with item_effects.")

    def abilities(self, data: Any, **options: Unpack[ReadOptions]) -> "pl.DataFrame":
        """student, answers, ability and its uncertainty (sd), after their last answer. Across students, sd is 1."""
        from knowtrace.model.tracing import abilities

        if not self.effects or not self.effects.has_ability:
            raise KnowtraceError("This model has no abilities. Fit it with ability.")
        return abilities(self, self.effects.levels, data, options)

    def curves(self) -> "pl.DataFrame":
        """skill, asymptote, amplitude, rate: P(right at opportunity j) = asymptote - amplitude * exp(-rate * j)."""
        from knowtrace.model.properties import curves_table

        return curves_table(self)

    def curve_points(self, opportunities: int = 20) -> "pl.DataFrame":
        """skill, opportunity (from 0), known, p_correct: the closed form, for a student not yet observed."""
        from knowtrace.model.properties import curve_points_table

        return curve_points_table(self, checks.whole("opportunities", opportunities, 1, 10_000))

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, atomically. `load` gives it back exactly."""
        content = to_json(self).encode()
        with replacing(path) as file:
            file.write(content)

    def trace(self) -> "pl.DataFrame":
        """After `em` or `sem`: skill, iteration, log_likelihood and objective, for each skill's best start."""
        table: pl.DataFrame = self._detail("trace", '"em" or "sem"')
        return table

    def psr(self, skill: str) -> "PSR":
        """After `skt`: the predictive state representation that was learned for a skill."""
        learned: Mapping[str, PSR] = self._detail("psr", '"skt"')
        if (name := checks.id_text(skill)) not in learned:
            raise KnowtraceError(f"The model has no skill {quoted(name)}.{checks.suggestion(name, learned)}")
        return learned[name]

    def _detail(self, name: str, methods: str) -> Any:
        if name not in self.details:
            raise KnowtraceError(f"Only a model just fitted with method {methods} has a {name}; a saved one has none.")
        return self.details[name]

    def require_plain(self, feature: str) -> None:
        if self.effects:
            parts = printable(", ".join(self.effects.describe()))
            raise KnowtraceError(f"{feature} is for plain BKT, and cannot express this model's {parts}.")

    @cached_property
    def fingerprint(self) -> str:
        """Equal for models that trace alike, whatever their threshold. Saved states carry it."""
        content = [sorted(self.parameters().items()), self.pooled, self.effects and self.effects.document()]
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]

    def threshold_or(self, threshold: float | None) -> float:
        """The given threshold, checked, or else the model's own."""
        return self.threshold if threshold is None else checks.threshold(threshold)

    def parameters(self) -> dict[str, Parameters]:
        """Skill -> its five parameters, without the need for Polars."""
        return dict(zip(self.skills, map(Parameters, *(self.columns[name] for name in NAMES)), strict=True))

    def findings(self, threshold: float | None = None) -> Iterator[tuple[str, Finding]]:
        """Each skill's findings, as (skill, finding)."""
        threshold = self.threshold_or(threshold)
        varying = variant_errors(self, self.effects, threshold) if self.effects else {}
        facts = zip(*(self.columns[name] for name in ("status", "students", "answers", "undetermined")), strict=True)
        for (skill, parameters), known in zip(self.parameters().items(), facts, strict=True):
            own = {finding.code: finding for finding in findings(parameters, threshold, *known)}
            for finding in (varying.get(skill, {}) | own).values():
                yield skill, finding

    def __repr__(self) -> str:
        return display.as_text(self)

    def _repr_html_(self) -> str:
        return display.as_html(self)


def checked_model(value: object, name: str = "model") -> Model:
    if not isinstance(value, Model):
        raise KnowtraceError(f"{name} must be a Model, from fit, load or Model.from_params.")
    return value
