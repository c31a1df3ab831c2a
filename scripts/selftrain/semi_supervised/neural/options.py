"""The networks' options. Planning reads this, so it imports neither torch nor numpy."""

from collections.abc import Mapping
from typing import Any

from selftrain.core.errors import UserError, suggestion

TRAINING: dict[str, Any] = {
    "epochs": 20,
    "steps_per_epoch": 40,
    "batch_size": 64,
    "learning_rate": 0.05,
    "momentum": 0.9,
    "weight_decay": 5e-4,
    "average": 0.0,
    "augment": None,
    "crop_padding": None,
    "flip": False,
    "precision": "auto",
}
# In place of those, for the algorithms that compare views, and for their labeled-only control.
WITH_VIEWS: dict[str, Any] = {"steps_per_epoch": 125, "batch_size": 32, "average": 0.99, "augment": "strong"}
# A network's own options, and the defaults that it insists on whatever the algorithm.
NETWORKS: dict[str, dict[str, Any]] = {
    "mlp": {"learning_rate": 0.02, "hidden": [128, 128]},
    "cnn": {"width": 16},
    "wrn-28-10": {
        "epochs": 200,
        "steps_per_epoch": 196,
        "batch_size": 256,
        "learning_rate": 0.1,
        "crop_padding": 4,
        "flip": True,
    },
}

# Batch normalization needs two rows.
_LEAST = {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2, "crop_padding": 0, "width": 1}
_REAL = {
    "learning_rate": (lambda value: 0 < value <= 1e6, "above 0 and at most 1e6"),
    "momentum": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
    "weight_decay": (lambda value: 0 <= value <= 1e6, "from 0 to 1e6"),
    "average": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
}
_CHOICES = {"augment": ("none", "weak", "strong"), "precision": ("auto", "float32")}


def resolved(model: str, options: dict[str, Any], of_algorithm: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Every option of a built-in network, checked, and in one spelling."""
    defaults = {**TRAINING, **of_algorithm, **NETWORKS[model]}
    for key, value in options.items():
        if key not in defaults:
            hint = suggestion(str(key), {name: name for name in defaults})
            raise UserError(
                f"model_options.{key} = {value!r} is not an option of {model}.{hint}\n"
                f"Its options are {', '.join(defaults)}."
            )
    return _filled(defaults, options)


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """For a user's module: every training option, checked, and the options that are left for its factory."""
    return _filled(TRAINING, options), {key: value for key, value in options.items() if key not in TRAINING}


def _filled(defaults: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """A `crop_padding` that is left at None stands for an eighth of an image's side."""
    filled = {key: _checked(key, options.get(key, default)) for key, default in defaults.items()}
    if filled["augment"] is None:  # then there is just the shift and the mirroring that were asked for
        filled["augment"] = "weak" if filled["crop_padding"] or filled["flip"] else "none"
        filled["crop_padding"] = filled["crop_padding"] or 0
    return filled


def check_shape(model: str, options: dict[str, Any], shape: tuple[int, ...]) -> None:
    """Refuse a model or an augmentation that does not suit rows of this shape."""
    padding = options.get("crop_padding") or 0
    if len(shape) == 3:
        if padding >= min(shape[:2]):
            raise UserError(
                f"model_options.crop_padding = {padding} could shift a {shape[0]}×{shape[1]} image "
                f"out of view. Set it below {min(shape[:2])}."
            )
        return
    reason = f"needs images, but a row of this data is {shape[0]} features."
    if model in ("cnn", "wrn-28-10"):
        raise UserError(f"model = {model!r} {reason} Use mlp, lda or logistic.")
    for key in ("crop_padding", "flip"):
        if options.get(key):
            raise UserError(f"model_options.{key} = {options[key]!r} {reason} Remove it.")


def _checked(key: str, value: Any) -> Any:
    if value is None and key in ("augment", "crop_padding"):
        return None
    if key in _CHOICES:
        if value in _CHOICES[key]:
            return value
        wanted = f"one of {', '.join(_CHOICES[key])}"
    elif key in _LEAST:
        if _is_whole(value, _LEAST[key]):
            return int(value)
        wanted = f"a whole number of at least {_LEAST[key]}"
    elif key in _REAL:
        allowed, span = _REAL[key]
        if _is_number(value) and allowed(value):
            return float(value)
        wanted = f"a number {span}"
    elif key == "hidden":
        widths = value if isinstance(value, list | tuple) else [value]
        if all(_is_whole(width, 1) for width in widths):
            return [int(width) for width in widths]
        wanted = "a layer's width or a list of widths, such as [128, 128]"
    else:
        if isinstance(value, bool):
            return value
        wanted = "true or false"
    raise UserError(f"model_options.{key} = {value!r} must be {wanted}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_whole(value: Any, least: int) -> bool:
    return _is_number(value) and value >= least and value % 1 == 0
