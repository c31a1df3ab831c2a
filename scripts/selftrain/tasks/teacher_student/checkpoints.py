"""The iterations at which `history` records the error."""


def log_spaced(max_iterations: int) -> list[int]:
    """0, then ten a decade, then the last. Cells with different limits share all the others."""
    iterations = {0, max_iterations}
    exponent = 0
    while (iteration := round(10 ** (exponent / 10))) < max_iterations:
        iterations.add(iteration)
        exponent += 1
    return sorted(iterations)
