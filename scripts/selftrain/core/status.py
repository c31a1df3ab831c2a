"""How a trial ended."""

from enum import IntEnum


class Status(IntEnum):
    """The values of a cube's `status` variable."""

    CONVERGED = 0
    HIT_MAX_ITERATIONS = 1
    DIVERGED = 2
    NOT_COMPUTED = 3
    TEACHER_TOO_WEAK = 4
