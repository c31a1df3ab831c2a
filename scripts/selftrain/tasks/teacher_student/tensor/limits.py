"""The sizes at which tensor initialization is impossible or weak. Imports neither NumPy nor torch."""

from selftrain.tasks.teacher_student.tensor.blocks import block_size

__all__ = ["block_size", "doubts", "refusal"]


def refusal(d: int, K: int, N: int) -> str | None:
    """Why the method cannot run at this size, with the way out; None if it can."""
    if d < K:
        return (
            f"K = {K} is more than d = {d}, but tensor initialization needs linearly independent neurons. "
            "Lower K, raise d, or use another initialization."
        )
    if d + 1 >= N:
        return (
            f"N = {N} is at most d + 1 = {d + 1}, so a linear fit leaves tensor initialization nothing to "
            "work on. Raise N, ideally well above 2·d·K, or use another initialization."
        )
    return None


def doubts(d: int, K: int, N: int, activation: str = "relu") -> list[str]:
    """Why the method may give a poor start at this size."""
    sentences = []
    if 4 * d <= 5 * K:
        sentences.append(
            f"K = {K} is at least 0.8·d (d = {d}), so the neurons are nearly dependent and tensor "
            "initialization may not separate them. Lower K or raise d."
        )
    if 2 * d * K > N:
        more = ", and several times that for sigmoid" if activation == "sigmoid" else ""
        sentences.append(
            f"N = {N} is less than 2·d·K = {2 * d * K}, where tensor initialization is little better than "
            f"a random start. It needs at least that many labeled rows{more}."
        )
    return sentences
