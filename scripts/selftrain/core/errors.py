"""What is raised for the user's eyes."""


class UserError(ValueError):
    """Shown without a traceback. The message names the place, the value and the way out."""


class Notice(UserWarning):
    """One line that reaches the user's terminal, from a job too."""
