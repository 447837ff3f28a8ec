"""What is wrong or doubtful about one skill's parameters, in plain words."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from knowtrace.core import status as statuses
from knowtrace.core.errors import counted
from knowtrace.core.fixed_points import highest_belief, learn_limit, run_of
from knowtrace.core.parameters import RIGHT, WRONG, Parameters

ERROR, WARNING, NOTE = "error", "warning", "note"

CODES = {
    "inverted": (ERROR, "a right answer is no evidence of knowing"),
    "learn_too_high": (ERROR, "the learning rate outweighs the answers"),
    "mastery_without_success": (ERROR, "the threshold is reached without a right answer"),
    "mastery_unreachable": (WARNING, "right answers never reach the threshold"),
    "not_converged": (WARNING, "the fit stopped at its iteration limit"),
    "fallback": (WARNING, "the method gave no usable estimate"),
    "thin_data": (WARNING, "thin data"),
    "undetermined": (WARNING, "the data does not determine a parameter"),
    "no_learning": (WARNING, "no sign of learning"),
    "high_guess": (WARNING, "guess is 0.5 or more"),
    "high_slip": (WARNING, "slip is 0.5 or more"),
    "single_answer_mastery": (NOTE, "one right answer is enough for mastery"),
    "wrong_answer_raises": (NOTE, "a wrong first answer raises the belief"),
    "on_bound": (NOTE, "the fit rests on a bound"),
}
"""Code -> severity and a short description, gravest first."""

_ROUNDING = 1e-12  # Typed values that lie exactly on a limit can miss it by this much in binary.
_NO_LEARNING = 0.001
_LONGEST_RUN = 200
_REFIT = "Refit with knowtrace's default constraints, or repair the parameters."


class Finding(NamedTuple):
    code: str
    message: str


def findings(
    p: Parameters,
    threshold: float,
    status: str | None,
    students: int | None,
    answers: int | None,
    undetermined: str | None,
) -> Iterator[Finding]:
    yield from errors(p, threshold)
    if is_unreachable(p, threshold):
        highest = highest_belief(p, RIGHT)
        yield Finding(
            "mastery_unreachable",
            f"With forget at {p.forget:.3g}, right answers take the belief only to {_under(highest, threshold)}, "
            f"so nobody masters this skill at a threshold of {threshold:g}. Lower the threshold, bound forget, "
            "or fit without forgetting.",
        )
    if status == statuses.ITERATION_LIMIT:
        yield Finding("not_converged", "The fit was still improving when it stopped. Allow more iterations.")
    if status == statuses.FALLBACK:
        yield Finding(
            "fallback",
            "The spectral moments gave no usable estimate, so these values come from the share of right answers "
            'alone. Fit with method "auto".',
        )
    if statuses.is_thin(students, answers):
        yield Finding(
            "thin_data",
            f"The data is thin ({counted(answers or 0, 'answer')} from {counted(students or 0, 'student')}), so the "
            "parameters say little about this skill. Collect more answers, or merge it with a related skill.",
        )
    elif undetermined:
        yield Finding(
            "undetermined",
            f"The answers do not determine {undetermined}: very different values fit about as well. Draw no "
            "conclusions from these; more answers for each student would help most.",
        )
    if p.learn < _NO_LEARNING:
        yield Finding(
            "no_learning",
            f"Practice hardly teaches this skill (learn is {p.learn:.2g}), so a student who lacks it may practise "
            "without end. Check the instruction, and whether its items really share one skill.",
        )
    if p.guess >= 0.5:
        yield Finding(
            "high_guess",
            f"A student who lacks the skill is right {p.guess:.0%} of the time, so a right answer says little. "
            'Look for items that give the answer away, or fit with constraints "half".',
        )
    if p.slip >= 0.5:
        yield Finding(
            "high_slip",
            f"A student who has the skill is wrong {p.slip:.0%} of the time, so mastery does not mean success. "
            'Look for items that need another skill, or fit with constraints "half".',
        )
    if (after := next(run_of(p, RIGHT))) >= threshold:
        yield Finding(
            "single_answer_mastery",
            f"One right answer takes the belief from {p.prior:.3f} to {after:.3f}, which counts as mastery. If that "
            "is too little evidence, raise the threshold or bound the prior.",
        )
    if (after := next(run_of(p, WRONG))) > p.prior + _ROUNDING:
        yield Finding(
            "wrong_answer_raises",
            f"A wrong first answer raises the belief from {p.prior:.3f} to {after:.3f}, which can puzzle students "
            "who see a progress bar. To prevent it, bound learn from above or the prior from below.",
        )
    if status in (statuses.ON_BOUND, statuses.PROJECTED, statuses.REPAIRED):
        yield Finding(
            "on_bound",
            "A parameter lies at the edge of what is allowed, so its value reflects that limit. "
            "If the limit is your own, consider widening it; otherwise BKT may describe this skill poorly.",
        )


def is_unreachable(p: Parameters, threshold: float) -> bool:
    return p.forget > 0.0 and highest_belief(p, RIGHT) < threshold


def reached_without_success(p: Parameters, threshold: float) -> bool:
    return max(p.prior, highest_belief(p, WRONG)) >= threshold


def is_unsafe(p: Parameters, threshold: float) -> bool:
    return any(errors(p, threshold))


def errors(p: Parameters, threshold: float) -> Iterator[Finding]:
    if p.guess + p.slip >= 1.0 - _ROUNDING:
        yield Finding(
            "inverted",
            f"Guess ({p.guess:.3g}) and slip ({p.slip:.3g}) add up to 1 or more, so a right answer is no better "
            f"a sign of knowing than a wrong one. {_REFIT}",
        )
    limit = learn_limit(p)
    if limit is None or p.learn >= limit - _ROUNDING:
        effect = (
            "a student who knew the skill is no likelier to know it next"
            if p.forget
            else "wrong answers never lower the belief"
        )
        yield Finding(
            "learn_too_high",
            f"Learn ({p.learn:.3g}) reaches its limit of {max(limit or 0.0, 0.0):.3g}, so {effect}. {_REFIT}",
        )
    if p.prior >= threshold:
        yield Finding(
            "mastery_without_success",
            f"The prior ({p.prior:.3g}) reaches the threshold of {threshold:g}, so a student is believed to have "
            f"mastered this skill before answering at all. {_REFIT}",
        )
    elif reached_without_success(p, threshold):
        run = enumerate(islice(run_of(p, WRONG), _LONGEST_RUN), 1)
        needed = next((counted(n, "answer") for n, known in run if known >= threshold), f"over {_LONGEST_RUN} answers")
        yield Finding(
            "mastery_without_success",
            f"A student who gets {needed} wrong, and none right, reaches the threshold of {threshold:g}: a tutor "
            f"that goes by the belief declares this skill mastered. {_REFIT}",
        )


def _under(value: float, limit: float) -> str:
    """Enough digits to show that `value` is under `limit`."""
    return next((f"{value:.{digits}f}" for digits in range(3, 16) if round(value, digits) < limit), repr(value))
