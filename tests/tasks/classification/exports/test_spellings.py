"""One table, written in many ways. Training, `predict` and the bare model must all see the clean file."""

import csv
import gzip
import io
import os
import random

import numpy as np
import pandas as pd
import pytest
from exporting import assert_bare_model_agrees, export, predict

from selftrain.core.errors import UserError

pytestmark = pytest.mark.usefixtures("rough_shares", "alike_pools", "one_fold")

ROWS = 60
DATES = {
    "%Y-%m-%d": "auto",
    "%d.%m.%Y": "dmy",
    "%m/%d/%Y": "mdy",
    "%d/%m/%y": "dmy",
    "%d %b %Y": "auto",
    "%Y/%m/%d 00:00": "auto",
}


def table(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(ROWS) % 2

    def gappy(values):
        gaps = (rng.random(ROWS) < 0.1) & (np.arange(ROWS) < 40)  # so that no row is wholly empty
        return [None if gap else value for value, gap in zip(values, gaps, strict=True)]

    columns = {
        "größe": gappy((rng.normal(size=ROWS) + y).round(rng.choice([1, 3])).tolist()),
        "income": gappy((rng.integers(-3000, 9000, ROWS) + 2000 * y).tolist()),
        "city": gappy(rng.choice(["Köln", "São Paulo", "York, UK", "O'Hare; IL"], ROWS).tolist()),
        "children": gappy(rng.choice(["0", "1", "2", "3+"], ROWS).tolist()),
        "member": (rng.random(ROWS) < 0.3 + 0.4 * y).tolist(),
        "joined": gappy(
            pd.Timestamp(2020, 1, 1) + pd.to_timedelta(rng.integers(0, rng.choice([12, 900]), ROWS), "D")
        ),
    }
    kept = {name: values for name, values in columns.items() if name == "größe" or rng.random() < 0.7}
    return kept | {"label": [["cat", "dög"][y[row]] if row < 40 else None for row in range(ROWS)]}


def write(columns, path, rng=None):
    """Returns the settings that settle any doubt, and pandas' options. Without `rng`, the file is clean."""

    def pick(*options):
        return options[0] if rng is None or rng.random() < 0.4 else rng.choice(options)

    delimiter, mark, date, gap = (
        pick(*",;\t|"),
        pick(*".,"),
        pick(*DATES),
        pick("", "NA", "?", "#N/A", "null", " "),
    )
    group, unit = pick("", "," if mark == "." else ".", " ", "'"), pick("{}", "${}", "{} €", "{} kg")
    negative, padding = pick("-{}", "({})", "{}-", "−{}"), pick("{}", " {} ", "{}\xa0")
    truths = pick(("no", "yes"), ("FALSE", "TRUE"), ("0", "1"), ("", "Yes"), ("None", "yes"))

    def cell(value):
        if isinstance(value, bool):
            return truths[value]
        if isinstance(value, int | float):
            text = f"{abs(value):,}".translate({ord(","): group, ord("."): mark})
            return (
                negative.format(text) if value < 0 else unit.format(text) if isinstance(value, int) else text
            )
        return gap if value is None else value if isinstance(value, str) else value.strftime(date)

    names = pick(list(columns), list(columns)[::-1])
    header = [pick(name, name.upper().replace("SS", "ß"), f" {name}") for name in names]
    rows = [[padding.format(cell(columns[name][row])) for name in names] for row in range(ROWS)]
    titles = pick([], [["Survey of 2024"], []], [["Survey", *[""] * (len(names) - 1)]])
    text = io.StringIO()
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(text, delimiter=delimiter, lineterminator=pick("\n", "\r\n"), quoting=quoting)
    writer.writerows([*titles, header, *rows[:9], *pick([], [[]]), *rows[9:]])
    encoding = pick("utf-8", "utf-8-sig", "utf-16", *([] if "−" in negative else ["cp1252"]))
    content = text.getvalue().encode(encoding)
    packed = pick(None, "gzip")
    path.write_bytes(gzip.compress(content) if packed else content)
    options = {"sep": delimiter, "encoding": encoding, "skiprows": len(titles), "compression": packed}
    return {"decimal": mark, "date_order": DATES[date]}, options


def settled(call, settings):
    """What `call` gives, with just those settings that its refusals have named."""
    given = {}
    while True:
        try:
            return call(**given)
        except UserError as error:
            named = [name for name in settings if f"`{name}:" in str(error) and name not in given]
            assert named, error
            given[named[0]] = settings[named[0]]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SELFTRAIN_SPELLINGS", 12))))
def test_every_spelling_gives_the_clean_files_predictions_or_names_its_doubt(tmp_path, seed):
    columns, rng = table(seed), random.Random(seed)
    clean, spelled = tmp_path / "clean.csv", tmp_path / "spelled.csv"
    write(columns, clean)
    settings, options = write(columns, spelled, rng)
    reference = export(tmp_path, clean, "reference")
    expected = predict(reference, clean)
    model = settled(lambda **given: export(tmp_path, spelled, **given), settings)
    for predicted in (
        predict(model, spelled),
        predict(model, clean),
        settled(lambda **given: predict(reference, spelled, **given), settings),
    ):
        if (
            "'member' has" in predicted.attrs["warnings"]
        ):  # A model of yes and no cannot know what a gap means.
            assert (
                pd.read_csv(spelled, **options)
                .replace(r"^\s*(None)?\s*$", None, regex=True)
                .isna()
                .sum()
                .max()
                > 15
            )
            continue
        assert predicted["label"].tolist() == expected["label"].tolist()
        np.testing.assert_allclose(predicted["confidence"], expected["confidence"], atol=1e-3)
    stored = pd.read_csv(model / "predictions.csv")
    assert stored["label"].tolist() == expected["label"][40:].tolist()
    try:
        assert_bare_model_agrees(model, pd.read_csv(spelled, **options), predict(model, spelled))
    except ValueError as error:
        assert "thousands were read as decimals" in str(error) and settings["decimal"] == ","
