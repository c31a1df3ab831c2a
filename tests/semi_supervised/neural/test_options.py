import subprocess
import sys

import pytest

from selftrain.core.errors import UserError
from selftrain.semi_supervised.neural.options import WITH_VIEWS, check_shape, resolved, split_options


def test_the_wide_network_defaults_to_the_papers_recipe():
    assert resolved("wrn-28-10", {}) == {
        "epochs": 200,
        "steps_per_epoch": 196,
        "batch_size": 256,
        "learning_rate": 0.1,
        "momentum": 0.9,
        "weight_decay": 5e-4,
        "average": 0,
        "augment": "weak",
        "crop_padding": 4,
        "flip": True,
        "precision": "auto",
    }


@pytest.mark.parametrize(
    ("options", "of_algorithm", "views"),
    [
        ({}, {}, ("none", 0, False)),
        ({"flip": True}, {}, ("weak", 0, True)),
        ({"augment": "weak"}, {}, ("weak", None, False)),
        ({}, WITH_VIEWS, ("strong", None, False)),
        ({"augment": "none", "crop_padding": 2}, WITH_VIEWS, ("none", 2, False)),
    ],
)
def test_the_views_are_the_algorithms_unless_asked_for(options, of_algorithm, views):
    filled = resolved("cnn", options, of_algorithm)
    assert (filled["augment"], filled["crop_padding"], filled["flip"]) == views
    assert resolved("cnn", filled) == filled


def test_spellings_of_one_value_resolve_alike():
    one = resolved("mlp", {"hidden": 32, "epochs": 3.0, "weight_decay": 0})
    other = resolved("mlp", {"weight_decay": 0.0, "epochs": 3, "hidden": [32]})
    assert repr(one) == repr(other) == repr(resolved("mlp", one))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("epochs", 0),
        ("epochs", 2.5),
        ("epochs", True),
        ("epochs", float("inf")),
        ("batch_size", 1),
        ("learning_rate", "fast"),
        ("learning_rate", float("nan")),
        ("momentum", 1),
        ("weight_decay", -1),
        ("hidden", [8, 0]),
        ("flip", 1),
        ("augment", "heavy"),
        ("average", 1),
        ("precision", 16),
    ],
)
def test_a_bad_value_is_named(key, value):
    with pytest.raises(UserError) as caught:
        resolved("mlp", {key: value})
    assert str(caught.value).startswith(f"model_options.{key} = {value!r} must be")


def test_an_unknown_option_gets_the_nearest_name():
    with pytest.raises(UserError, match=r"^model_options.epoch = 3 .* Did you mean epochs\?"):
        resolved("cnn", {"epoch": 3})


def test_a_factory_gets_the_options_that_are_not_about_training():
    training, rest = split_options({"epochs": 3, "width": "any"})
    assert (training["epochs"], training["momentum"], rest) == (3, 0.9, {"width": "any"})


@pytest.mark.parametrize(
    ("model", "options", "shape", "message"),
    [
        ("cnn", {}, (5,), "model = 'cnn' needs images"),
        ("mlp", {"flip": True}, (5,), "flip = True needs images"),
        ("cnn", {"crop_padding": 8}, (8, 8, 1), "crop_padding = 8 could shift"),
    ],
)
def test_what_does_not_suit_the_rows_is_refused(model, options, shape, message):
    with pytest.raises(UserError, match=message):
        check_shape(model, options, shape)


def test_planning_imports_neither_torch_nor_numpy():
    code = (
        "import sys; from selftrain.semi_supervised.neural.costs import estimate\n"
        "assert min(estimate('mine:factory', {'depth': 3}, (8, 8, 1), False)) > 0\n"
        "print({'torch', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
