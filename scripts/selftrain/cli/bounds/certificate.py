"""`selftrain bounds certificate`: Theorems 1 and 2 from a model's training errors."""

from selftrain.cli.bounds.findings import ASSUMPTION_1, Calculation, Quantity, against_guessing
from selftrain.semi_supervised.theory import random_labels as bounds
from selftrain.semi_supervised.theory.domains import SHARE

ON_TRUE_LABELS = (
    "The clean rows carry true labels. On pseudo-labels the theorems bound only the disagreement with the "
    "teacher: give --teacher-error."
)
ON_PSEUDO_LABELS = (
    "On pseudo-labels the theorems bound the disagreement with the teacher, so the teacher's error is added. "
    "It must be an upper bound; if that can fail, take its chance of failing off the confidence level."
)


def certificate_answer(
    clean_error: float,
    random_error: float,
    k: int,
    m: float,
    n: float,
    failure_probability: float,
    teacher_error: float | None = None,
) -> Calculation:
    if teacher_error is not None:
        SHARE.require(teacher_error=teacher_error)

    def finding(theorem: str, bound: float) -> Quantity:
        meaning = f"upper bound on the error ({theorem})"
        if bound < 0:
            reason = (
                f"The formula gives {bound:.6g}, and no error is negative: an assumption or the sample has "
                "failed. Check that the random labels were drawn from all k classes."
            )
            return Quantity(meaning, None, "infeasible", reason)
        if teacher_error is not None:
            meaning += f": {bound:.6g} of disagreement, plus the teacher's {teacher_error:g}"
        return against_guessing(Quantity(meaning, bound + (teacher_error or 0)), k)

    measured = clean_error, random_error, k, m
    first = finding("Theorem 1", bounds.theorem1(*measured, n, failure_probability))
    if m < n:
        second = finding("Theorem 2", bounds.theorem2(*measured, failure_probability))
    else:
        reason = f"Theorem 2 needs fewer random labels than clean ones, but m = {m:g} and n = {n:g}."
        second = Quantity("upper bound on the error (Theorem 2)", None, "infeasible", reason)
    labels = ON_TRUE_LABELS if teacher_error is None else ON_PSEUDO_LABELS
    return Calculation({"theorem1": first, "theorem2": second}, f"{ASSUMPTION_1} {labels}")
