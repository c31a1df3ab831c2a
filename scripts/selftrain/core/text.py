"""Numbers, settings, durations and sizes in words."""

from collections.abc import Mapping, Sequence


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} days"


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count / 1e3:.0f} kB"


def as_typed(value: object) -> str:
    """A setting's value as a config spells it: true for True, and 1 for 1.0. NumPy's scalars are alike."""
    if isinstance(value, str):
        return value
    text = str(value)
    return text.lower() if text in ("True", "False") else text.removesuffix(".0")


def cell_name(cell: Mapping[str, object]) -> str:
    return ", ".join(f"{axis} = {as_typed(value)}" for axis, value in cell.items())


def listed(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(value: float, digits: int = 3) -> str:
    """A measurement to a few significant digits, with no exponent for counts."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e6 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    """A share that is never rounded to none or to all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"
