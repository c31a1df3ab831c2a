"""The settings of one classification cell."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from selftrain.core.fields import (
    Count,
    Names,
    NonNegative,
    Positive,
    PositiveCount,
    Settings,
    Text,
)
from selftrain.core.rules import AS_GIVEN, or_rule
from selftrain.semi_supervised.settings import ClassShares, ColumnTypes, Lam, MaxIterations, Threshold

BUILT_IN = ("digits", "two_gaussians")


def _share_or_count(value: float) -> float:
    if value >= 1 and not value.is_integer():
        raise ValueError("should be a share below 1, or a whole number of rows")
    return value


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(options, sort_keys=True))


def _header(value: Any) -> bool | str:
    words: dict[str, Any] = {
        "auto": "auto",
        "true": True,
        "yes": True,
        "false": False,
        "no": False,
        "none": False,
    }
    if str(value).lower() not in words:
        raise ValueError("should be auto, true or false")
    return words[str(value).lower()]


def _date_order(value: Any) -> str:
    order = re.sub("[^a-z]", "", str(value).lower())
    order = {"dayfirst": "dmy", "monthfirst": "mdy", "yearfirst": "ymd"}.get(order, order)
    if order not in ("auto", "dmy", "mdy", "ymd"):
        raise ValueError("should be auto, dmy, mdy or ymd")
    return order


Options = Annotated[dict[str, Any], AfterValidator(_plain)]


class ClassificationSettings(Settings):
    dataset: Text
    target: Text = "label"
    id: Text | None = None
    ignore: Names = ()
    unlabeled: Text | None = None
    test: Text | None = None
    minus_one: Literal["auto", "unlabeled", "class"] = "auto"
    merge_labels: bool = False
    decimal: Literal["auto", ".", ","] = "auto"
    encoding: Text = "auto"
    header: Annotated[bool | Literal["auto"], BeforeValidator(_header)] = "auto"
    date_order: Annotated[str, BeforeValidator(_date_order)] = "auto"
    types: ColumnTypes = "auto"
    encoder: Text | None = None
    groups: Text | None = "auto"
    time: Text | None = None
    labels_file: Text | None = None
    test_size: Annotated[Positive, AfterValidator(_share_or_count)] = 0.25
    M: Count | Literal["all"] = "all"
    N: Literal["all"] | Annotated[PositiveCount, or_rule("classes", example="4*classes"), AS_GIVEN] = "all"
    labels_drawn: Literal["stratified", "random", "by_class"] = "stratified"
    label_noise: Annotated[NonNegative, Field(le=1)] = 0.0
    pool_outside: Annotated[NonNegative, Field(le=1)] = 0.0
    withheld: Names = ()
    lam: Lam = "proportional"
    delta_tilde: Positive = 1.0
    model: Text = "auto"
    model_options: Options = Field(default={})
    class_shares: ClassShares = "estimated"
    threshold: Threshold | None = None
    algorithm: Text = "weighted"
    algorithm_options: Options = Field(default={})
    max_iterations: MaxIterations = 10
    history: bool = False
    noise_ratio: Annotated[Positive, Field(lt=1)] = 0.5
    failure_probability: Annotated[Positive, Field(lt=1)] = 0.05
    epsilon: Annotated[NonNegative, Field(le=1)] | Literal["measured"] = "measured"
    validation_size: Annotated[Positive, AfterValidator(_share_or_count)] = 0.25
    # The best rule errs with 0.0228.
    teacher_error: Annotated[Positive, Field(ge=0.023, le=0.5)] | None = None
