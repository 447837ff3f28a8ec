"""What counts as right, wrong, or practice without evidence. Nothing ambiguous is guessed."""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from knowtrace.core.checks import id_text
from knowtrace.core.errors import KnowtraceError, quoted
from knowtrace.core.parameters import NO_EVIDENCE, RIGHT, WRONG
from knowtrace.kernels.arrays import Integers
from knowtrace.kernels.codes import look_up
from knowtrace.logs.ids import MISSING, Ids
from knowtrace.logs.source import Source

NO_OUTCOME = -2

_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "correct", "right"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "incorrect", "wrong"], 0.0),
    **dict.fromkeys(["na", "n/a", "#n/a", "nan", "null", "none"], math.nan),
}


def checked_mapping(outcomes: object) -> dict[str, int]:
    if not isinstance(outcomes, Mapping) or any(value not in (1, 0, -1) for value in outcomes.values()):
        raise KnowtraceError('outcomes must map each value of the column to 1, 0 or -1, as in {"1": 1, "2": 0}.')
    return {id_text(value): int(outcome) for value, outcome in outcomes.items()}


def _meaning(text: str) -> float | str:
    """The number that a cell stands for, or else its text without case."""
    word = text.casefold().replace("\N{MINUS SIGN}", "-")
    try:
        number = _WORDS[word] if word in _WORDS else float(word.replace(",", "."))
    except ValueError:
        return word
    return word if math.isinf(number) else number


def read_outcomes(values: Ids, source: Source, column: str, options: Mapping[str, Any]) -> Integers:
    """int8 outcomes, with NO_OUTCOME where a cell is blank."""
    meanings = [_meaning(text) for text in values.names]
    present = {code: meaning for code, meaning in enumerate(meanings) if meaning == meaning}  # Not NaN.
    distinct = set(present.values())

    def refuse(codes: list[int], problem: str, remedy: str) -> NoReturn:
        rows = np.flatnonzero(np.isin(values.codes, codes))
        more = f", and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        example = f"{quoted(values.names[int(values.codes[rows[0]])])} in {source.place(int(rows[0]))}{more}"
        raise KnowtraceError(f"{source.name}: column {quoted(column)} holds {problem} ({example}). {remedy}")

    def by_mapping(example: dict[str, int]) -> str:
        typed = ",".join(f"{value}={outcome}" for value, outcome in example.items())
        return f"Say what each value means, for example --outcomes {typed} (in Python, outcomes={example})."

    table = np.full(len(meanings) + 1, NO_OUTCOME)
    if "outcomes" in options:
        exact = options["outcomes"]
        alike = {_meaning(text): outcome for text, outcome in exact.items()}
        for code, text in enumerate(values.names):
            table[code + 1] = exact.get(text, alike.get(meanings[code], NO_OUTCOME))
        if unmapped := [code for code in present if present[code] not in alike]:
            refuse(unmapped, "values that outcomes does not mention", "Add them, each as 1, 0 or -1.")
        return look_up(values.codes, MISSING, table, np.int8)

    if words := [code for code, meaning in present.items() if isinstance(meaning, str)]:
        refuse(words, "values that are not outcomes", by_mapping({"pass": 1, "fail": 0, "example": -1}))
    scores = {code: float(meaning) for code, meaning in present.items()}
    pass_mark = options.get("pass_mark")
    if distinct == {-1.0, 1.0}:
        refuse(
            [code for code in scores if scores[code] < 0],
            "only 1 and -1, so -1 may be a wrong answer or practice without evidence",
            by_mapping({"1": 1, "-1": 0}),
        )
    if -1.0 in distinct and (negative := [code for code, score in scores.items() if score < 0 and score != -1]):
        refuse(
            negative,
            "negative scores, so -1 may not mean practice without evidence",
            by_mapping({"1": 1, "-1": 0, "-2": 0}),
        )
    if pass_mark is not None and pass_mark > 1 and 1.0 in distinct and distinct <= {1.0, 0.0, -1.0}:
        refuse(
            [code for code in scores if scores[code] == 1],
            f"nothing above 1, so a pass mark of {pass_mark:g} would make every answer wrong",
            "If the mark comes from the model's fit, and 1 is right here, give --pass-mark 1 (in Python, pass_mark=1).",
        )
    if pass_mark is None and (others := [code for code, score in scores.items() if score not in (1, 0, -1)]):
        if distinct <= {1.0, 2.0}:
            refuse(others, "only 1 and 2, and either may be the right answer", by_mapping({"1": 1, "2": 0}))
        refuse(
            others,
            "partial credit",
            f"Say what counts as right with --pass-mark, for example --pass-mark {max(1.0, *scores.values()):g} "
            "(in Python, pass_mark=).",
        )
    for code, score in scores.items():
        table[code + 1] = (
            NO_EVIDENCE if score == -1 else RIGHT if score >= (1 if pass_mark is None else pass_mark) else WRONG
        )
    return look_up(values.codes, MISSING, table, np.int8)
