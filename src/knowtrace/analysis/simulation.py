"""`simulate`: a log drawn from a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from knowtrace.core import checks
from knowtrace.core.errors import KnowtraceError
from knowtrace.core.progress import advance_progress, begin_stage
from knowtrace.kernels.sampling import draw_answers
from knowtrace.kernels.threads import batches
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

    random = np.random.default_rng(checks.seed(seed))
    lengths = random.integers(fewest, most + 1, students * len(parameters))
    planned, parts = np.concatenate([[0], lengths.cumsum()]), []
    begin_stage("Simulating", int(planned[-1]))
    for batch in batches(planned):
        size = int(planned[batch.stop] - planned[batch.start])
        drawn, part = np.empty((2, size), np.int8), lengths[batch.start : batch.stop]
        parts.append(
            drawn[:, : draw_answers(parameters, batch.start, part, random.random((size, 2)), goal, streak, drawn)]
        )
        advance_progress(size)

    correct, states = np.hstack(parts)
    student, skill = (
        np.repeat(codes, lengths) for codes in np.divmod(np.arange(len(lengths), dtype=np.uint32), len(parameters))
    )
    columns = {
        "student": (
            "s" + pl.int_range(1, students + 1, eager=True).cast(pl.String).str.zfill(len(str(students)))
        ).gather(student),
        "skill": pl.Series(model.skills).gather(skill),
        "correct": correct.astype(np.int64),
        "true_state": states.astype(np.int64),
    }
    if terms is not None:
        columns["term"] = pl.Series(list(sizes)).gather(np.repeat(np.arange(len(sizes)), list(sizes.values()))[student])
    return pl.DataFrame(columns)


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
