"""The one exception that stands for a mistake in the user's input."""


class UserError(ValueError):
    """Shown without a traceback. The message names the place, the value and the way out."""
