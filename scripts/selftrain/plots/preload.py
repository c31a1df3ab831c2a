"""For a process that does nothing but draw."""

import sys
from importlib import import_module

# seaborn uses these if it can, for plots that we do not draw. They take longer to import than it does.
_OPTIONAL = ("scipy.stats", "scipy.cluster")


def seaborn_alone() -> None:
    """Import seaborn as if SciPy were not installed."""
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("seaborn")
    finally:
        for name in hidden:
            del sys.modules[name]
