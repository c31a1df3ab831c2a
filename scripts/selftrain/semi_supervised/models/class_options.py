"""Options that name classes. A user names them as the data does, and an estimator is fitted on codes."""

from collections.abc import Sequence
from typing import Any

from selftrain.core.errors import UserError
from selftrain.io.columns.spellings import as_number, tidy


def recoded(parameters: dict[str, Any], classes: Sequence[Any], present: list[int]) -> dict[str, Any]:
    """The `parameters` that name classes, with their places among the `present` positions instead."""
    codes = {position: code for code, position in enumerate(present)}
    changed: dict[str, Any] = {}
    for name, value in parameters.items():
        option = name.rpartition("__")[2]
        if option == "class_weight" and isinstance(value, dict):
            weights = dict(zip(positions_of(name, list(value), classes), value.values(), strict=True))
            for weight in weights.values():
                if isinstance(weight, str | list | dict | None) or weight < 0:
                    raise UserError(f"{name} should give each class a number from 0 up, and has {weight!r}.")
            changed[name] = {code: weights.get(position, 1.0) for position, code in codes.items()}
        elif option in ("pos_label", "constant") and value is not None:
            changed[name] = codes.get(positions_of(name, [value], classes)[0])
    return changed


def shares_in_order(shares: dict[str, float], classes: Sequence[Any]) -> list[float]:
    """The setting `class_shares` as one share for each class. Counts or percentages will do."""
    given = dict(zip(positions_of("class_shares", list(shares), classes), shares.values(), strict=True))
    if lacking := [name for position, name in enumerate(classes) if not given.get(position)]:
        raise UserError(f"class_shares gives no share above 0 to the class {lacking[0]!r}. Add it.")
    return [given[position] / sum(given.values()) for position in range(len(classes))]


def positions_of(option: str, keys: list[Any], classes: Sequence[Any]) -> list[int]:
    """The keys are all names of classes, or else all their numbers from 0, in sorted order."""
    names = [str(name) for name in classes]
    texts = [tidy(str(key)) for key in keys]
    numbers = [str(position) for position in range(len(classes))]
    for known, alike in ((names, str), (names, _alike), (numbers, _alike)):
        places = {alike(name): position for position, name in enumerate(known)}
        if all(alike(text) in places for text in texts):
            return [places[alike(text)] for text in texts]
    unknown = next((text for text in texts if _alike(text) not in map(_alike, names)), texts[0])
    raise UserError(
        f"{option} names the class {unknown!r}, but the classes are {', '.join(names[:20])}. Use their "
        "names, or their numbers from 0 in that order."
    )


def _alike(text: str) -> object:
    return text.casefold() if as_number(text) is None else as_number(text)
