"""`simulate`: a log drawn from a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError
from knowtrace.core.levels import FACTORS
from knowtrace.core.progress import advance_progress, begin_stage
from knowtrace.kernels.arrays import Integers
from knowtrace.kernels.sampling import Scratch, draw_answers
from knowtrace.kernels.threads import batches
from knowtrace.logs.read import as_log
from knowtrace.model.effects import PAIR_JOINER, PLAIN, Effects
from knowtrace.model.filtering import class_codes, tables_for
from knowtrace.model.model import Model, checked_model

MOST_ANSWERS = 500_000_000


def simulate(
    model: Model,
    students: int | None = None,
    answers: int | tuple[int, int] = 12,
    *,
    seed: int = 0,
    stop_at_mastery: bool = False,
    threshold: float | None = None,
    stop_after: int | None = None,
    terms: int | Sequence[str] | Mapping[str, int] | None = None,
) -> pl.DataFrame:
    """A simulated log in which every student practises every skill.

    Args:
        model: any model, safe or not.
        students: how many; 500 by default.
        answers: for each student and skill, a number, or `(fewest, most)` to draw it evenly.
        seed: the same seed gives the same log.
        stop_at_mastery: end a sequence once the model calls the skill mastered.
        threshold: stop at this belief instead of the model's threshold.
        stop_after: end a sequence after this many right answers in a row.
        terms: deal the students into this many terms, or into these, or give each term its number of students.

    Returns:
        student, skill, correct and true_state (1 if the skill was known on answering), and term if asked for.
        A richer model adds true_ability, and each column that it varies with, drawn anew for every answer.
    """
    parameters = np.array(list(checked_model(model).parameters().values()))
    sizes = _term_sizes(terms, students)
    students = sum(sizes.values())
    ends = answers if isinstance(answers, tuple | list) and len(answers) == 2 else (answers, answers)
    fewest = checks.whole("answers", ends[0], 0, MOST_ANSWERS)
    most = checks.whole("answers", ends[1], max(fewest, 1), MOST_ANSWERS)
    if students * len(parameters) * most > MOST_ANSWERS:
        raise KnowtraceError(f"students x skills x answers is over the limit of {MOST_ANSWERS:,} simulated answers.")
    stops = checks.flag("stop_at_mastery", stop_at_mastery) or threshold is not None
    goal = model.threshold_or(threshold) if stops else 1.0
    streak = most + 1 if stop_after is None else checks.whole("stop_after", stop_after, 1, MOST_ANSWERS)

    random, effects = np.random.default_rng(checks.seed(seed)), model.effects or PLAIN
    lengths = random.integers(fewest, most + 1, (students, len(parameters)))
    intended, planned, parts = lengths.flatten(), np.concatenate([[0], lengths.sum(axis=1).cumsum()]), []
    names = "s" + pl.int_range(1, students + 1, eager=True).cast(pl.String).str.zfill(len(str(students)))
    contexts, classes = _draw_classes(model, effects, names, intended, random)
    tables, levels = tables_for(effects, model.skills, parameters), len(effects.levels)
    scratch = Scratch(np.empty(FACTORS), np.zeros(3 * levels), np.empty(levels), np.zeros(levels))
    begin_stage("Simulating", int(planned[-1]))
    for batch in batches(planned):
        first, stop = int(planned[batch.start]), int(planned[batch.stop])
        drawn, uniforms = np.empty((3, stop - first), np.int8), random.random((stop - first, 4 if model.effects else 2))
        own, part = np.ascontiguousarray(classes[:, first:stop]), lengths[batch.start : batch.stop]
        parts.append(drawn[:, : draw_answers(tables, own, part, uniforms, goal, streak, drawn, scratch)])
        advance_progress(stop - first)
    correct, states, level = np.hstack(parts)
    student, skill = _owners(lengths.ravel(), len(parameters))
    columns = {
        "student": names.gather(student),
        "skill": pl.Series(model.skills).gather(skill),
        "correct": correct.astype(np.int64),
        "true_state": states.astype(np.int64),
    }
    if contexts:
        skipped = intended - lengths.ravel()
        answered = np.arange(len(correct)) + np.repeat(skipped.cumsum() - skipped, lengths.ravel())
        columns |= {name: values.gather(answered) for name, values in contexts.items()}
    if effects.has_ability:
        columns["true_ability"] = np.array(effects.levels)[level]
    if terms is not None:
        columns["term"] = pl.Series(list(sizes)).gather(np.repeat(np.arange(len(sizes)), list(sizes.values()))[student])
    return pl.DataFrame(columns)


def _owners(lengths: Integers, skill_count: int) -> list[Integers]:
    """Each answer's student and skill."""
    return [np.repeat(codes, lengths) for codes in np.divmod(np.arange(len(lengths), dtype=np.uint32), skill_count)]


def _draw_classes(
    model: Model, effects: Effects, students: pl.Series, lengths: Integers, random: np.random.Generator
) -> tuple[dict[str, pl.Series], Integers]:
    """The columns that the parameters vary with, and the classes that `draw_answers` takes."""
    if not effects.terms or not lengths.any():
        return {}, np.empty((2, int(lengths.sum()), 0), np.int32)
    student, skill = _owners(lengths, len(model.skills))
    codes = {skill: code for code, skill in enumerate(model.skills)}
    contexts: dict[str, pl.Series] = {}
    for term in sorted(effects.terms, key=lambda term: term.context.kind != "own"):
        kind, column = term.context
        if column in (*contexts, "student", "skill", "correct"):
            continue
        # A skill's classes come up as often as they did in training; a skill without any gets blanks.
        cases = [(codes[own], name, count) for own, name, count in zip(*term.lists, strict=True) if own in codes]
        cases += [(code, None, 1) for code in set(codes.values()).difference(case[0] for case in cases)]
        owners, names, counts = zip(*sorted(cases, key=lambda case: case[0]), strict=True)
        ends = np.cumsum(np.maximum(counts, 1))
        bounds = np.append(0, ends)[np.searchsorted(owners, np.arange(len(codes) + 1))]
        values = pl.Series(
            [name and name.rpartition(PAIR_JOINER)[2] if kind == "pair" else name for name in names], dtype=pl.String
        )
        contexts[column] = values.gather(
            np.searchsorted(ends, random.integers(bounds[skill], bounds[skill + 1]), "right")
        )
    ids = {"student": students.gather(student), "skill": pl.Series(model.skills).gather(skill)}
    roles = {"order": False, "step": False, "item": "item" if "item" in contexts else False}
    log = as_log(pl.DataFrame({**ids, "correct": np.zeros(len(skill), np.int8), **contexts}), roles, items=True)
    return contexts, np.array(
        [class_codes(effects, replace(log, outcomes=log.outcomes + right), {})[0] for right in (0, 1)]
    )


def _term_sizes(terms: Any, students: int | None) -> dict[str, int]:
    if isinstance(terms, Mapping) and terms:
        sizes = {
            checks.id_text(term): checks.whole("A term's students", n, 1, MOST_ANSWERS) for term, n in terms.items()
        }
        if students not in (None, sum(sizes.values())):
            raise KnowtraceError(f"students={students} contradicts terms, which add up to {sum(sizes.values())}.")
        return sizes
    count = checks.whole("students", 500 if students is None else students, 1, MOST_ANSWERS)
    if isinstance(terms, list | tuple) and 0 < len(set(terms)) == len(terms) <= count:
        names = [checks.id_text(term) for term in terms]
    else:
        names = [str(term + 1) for term in range(1 if terms is None else checks.whole("terms", terms, 1, count))]
    return {name: (count + index) // len(names) for index, name in enumerate(names)}
