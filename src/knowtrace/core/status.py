"""How a skill's parameters came about: the values of `status` in `Model.params()`."""

CONVERGED = "converged"
ON_BOUND = "converged_on_bound"
ITERATION_LIMIT = "iteration_limit"
NO_EVIDENCE = "no_evidence"
ESTIMATED = "estimated"
PROJECTED = "projected"
FALLBACK = "fallback"
KEPT = "kept"
REPAIRED = "repaired"
GIVEN = "given"


def is_thin(students: int | None, answers: int | None) -> bool:
    """Too few students, or too few answers after a student's first, which alone can show learning."""
    return students is not None and answers is not None and (students < 10 or answers - students < 30)
