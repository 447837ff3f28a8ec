"""`compare`: several ways to fit, scored on the same held-out answers."""

import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from knowtrace.analysis import splits
from knowtrace.analysis.comparison_tables import Comparison, Trial, summarise
from knowtrace.analysis.metrics import Scored, baseline_means, scored_entries, scores
from knowtrace.core import checks, progress
from knowtrace.core.errors import KnowtraceError, printable, quoted
from knowtrace.core.parameters import NAMES, RIGHT, WRONG
from knowtrace.core.reading import ReadOptions
from knowtrace.fitting.fit import fit, fit_log
from knowtrace.fitting.limits import check_named_skills
from knowtrace.fitting.options import OPTION_NAMES, Options, checked_options
from knowtrace.kernels.arrays import Flags, Floats
from knowtrace.logs.log import Log
from knowtrace.logs.read import as_log
from knowtrace.model import tracing
from knowtrace.model.filtering import Wanted, parameters_for, trace
from knowtrace.model.model import Model

BASELINE = "skill mean"


def compare(
    data: Any,
    fits: Mapping[str, Mapping[str, Any]] | Sequence[str] = ("auto",),
    *,
    folds: int | None = None,
    terms: str | None = None,
    term_order: Sequence[str] | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Comparison:
    """Fit in several ways and score each on the same held-out answers, beside a baseline of each skill's mean.

    Args:
        data: a path, a table or a `Log`.
        fits: name -> options of `fit`, or just a list of methods. A `start` may be the name of an earlier fit,
            which then stands for its model on the same split, and whose time counts too.
        folds: hold out this many folds of students in turn; 5 by default.
        terms: instead, train on all earlier values of this column and test on the next.
        term_order: the terms from first to last, where their names and the rows' order do not tell.
        seed: for dealing the folds and for resampling.
        options: as for `read_log`.
    """
    plans, seed = _plans(fits), checks.seed(seed)
    if terms is not None and folds is not None:
        raise KnowtraceError("folds and terms are two ways to hold answers out. Give one of them.")
    if terms is None and term_order is not None:
        raise KnowtraceError("term_order needs terms, the column that holds them.")
    log = as_log(data, options, items=any(plan.needs_items for plan, _ in plans.values()))
    for plan, _ in plans.values():
        check_named_skills(plan, log.skills.names.to_list())
    if terms is None:
        count = 5 if folds is None else folds
        protocol, parts = f"on {count} folds of students", splits.by_folds(log, count, seed)
    else:
        names, parts = splits.by_terms(log, terms, term_order)
        count, protocol = len(names) - 1, f"term after term: {printable(', '.join(names))}"

    trials: dict[str, list[Trial]] = {name: [] for name in [*plans, BASELINE]}
    progress.begin_stage("Comparing", count * len(trials))
    students = []
    for split in parts:
        students.append(log.students.codes[scored_entries(log, among=split.test)])
        with progress.unwatched():
            results = list(_run_split(log, split, plans))
        for name, trial in zip(trials, results, strict=True):
            trials[name].append(trial)
        progress.advance_progress(len(trials))
    return summarise(trials, np.concatenate(students), seed, protocol)


def _plans(fits: Any) -> dict[str, tuple[Options, str | None]]:
    """Name -> its options, and the earlier fit that it starts from."""
    if isinstance(fits, list | tuple):
        fits = {method: {"method": method} for method in fits}
    if not isinstance(fits, Mapping) or not fits or not all(isinstance(value, Mapping) for value in fits.values()):
        raise KnowtraceError('fits must map names to options of fit, as in {"em": {"method": "em"}}, or list methods.')
    plans: dict[str, tuple[Options, str | None]] = {}
    for name, given in fits.items():
        try:
            if name == BASELINE:
                raise KnowtraceError("That is the baseline's name. Choose another.")
            if shared := given.keys() & ReadOptions.__annotations__.keys():
                raise KnowtraceError(f"All fits read the log alike, so give {min(shared)} to compare itself.")
            checks.known_options(given, OPTION_NAMES)
            earlier = checks.choice("start", given["start"], plans) if isinstance(given.get("start"), str) else None
            stand_in = {"start": _warmed_up("auto")} if earlier else {}
            plans[str(name)] = replace(checked_options({**given, **stand_in}), intervals=False), earlier
        except KnowtraceError as error:
            raise KnowtraceError(f"Fit {quoted(name)}: {error}") from None
    return plans


@functools.cache
def _warmed_up(method: str, richer: bool = False) -> Model:
    """A toy fit, so that loading a method's compiled code does not count as its time."""
    return fit(pl.DataFrame({"student": 1, "skill": 1, "correct": [0, 1]}), method=method, ability=richer)


def _run_split(log: Log, split: splits.Split, plans: Mapping[str, tuple[Options, str | None]]) -> Iterator[Trial]:
    train, held = log.take(split.train, "held out"), log.take(split.history, "not tested")
    tested, skills = split.test[split.history], held.skills
    entries, entries_by_skill = scored_entries(held, among=tested), scored_entries(held, skills.codes, tested)
    sequences = held.sequences
    tested_sequences = np.logical_or.reduceat(tested[sequences.rows], sequences.starts[:-1])
    rights, wrongs = (train.sequences.count_by_skill(outcome) for outcome in (RIGHT, WRONG))
    trained = skills.names.replace_strict(train.skills.names, range(len(rights)), default=-1).to_numpy()
    train.forests  # noqa: B018  All fits share them, so none should pay for them.

    def trial(name: str, chances: Floats, parameters: Floats, mastered: Flags | None, seconds: float) -> Trial:
        found = scores(Scored.of(held, chances, entries_by_skill), skills.codes[entries_by_skill], len(trained))
        labels = {"fit": [name] * len(trained), "split": [split.name] * len(trained), "skill": skills.names}
        fitted = {
            **dict(zip(NAMES, parameters.T, strict=True)),
            "train_answers": np.append(rights + wrongs, 0)[trained],
        }
        columns = {**labels, **found.to_dict(), **fitted}
        table = pl.DataFrame([pl.Series(key, values, nan_to_null=True) for key, values in columns.items()])
        timing = {
            "fit": name,
            "split": split.name,
            "train_answers": int(rights.sum() + wrongs.sum()),
            "seconds": seconds,
        }
        return Trial(Scored.of(held, chances, entries), table, mastered, timing)

    models: dict[str, tuple[Model, float]] = {}
    for name, (options, earlier) in plans.items():
        _warmed_up(options.method, options.is_richer)
        started = time.perf_counter()
        model = fit_log(train, replace(options, start=models[earlier][0]) if earlier else options)
        models[name] = model, time.perf_counter() - started + (models[earlier][1] if earlier else 0.0)
        parameters, traced = parameters_for(model, skills.names)[0], trace(model, held, Wanted.CHANCES)
        mastered = traced.last.mastered(model.threshold)[tested_sequences]
        yield trial(name, tracing.step_means(held, traced.each.p_correct), parameters, mastered, models[name][1])

    means = baseline_means(np.append(rights, 0), np.append(rights + wrongs, 0))[trained]
    yield trial(BASELINE, tracing.step_means(held, means[skills.codes]), np.full((len(means), 5), np.nan), None, 0.0)
