"""Tables as people save them, against the values that were written."""

import gzip

import numpy as np
import pandas as pd
import pytest

from selftrain.core.errors import UserError
from selftrain.io.formats import ReadOptions
from selftrain.io.loader import load_dataset
from selftrain.io.tables import delimited

ROWS = 40


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "größe": random.normal(size=ROWS).round(2),
            "income": random.integers(900, 90_000, ROWS),
            "city": random.choice(["Köln", "São Paulo", "York, UK"], ROWS),
            "member": random.random(ROWS) < 0.5,
            "joined": pd.to_datetime(random.integers(19_000, 19_400, ROWS), unit="D"),
            "label": random.choice(np.array(["cat", "dög", None]), ROWS),
        }
    )
    frame.loc[3, "größe"] = frame.loc[5, "city"] = np.nan
    return frame


@pytest.fixture
def load(tmp_path):
    def load(content, **settings):
        def saved(name, content):
            content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
            return tmp_path / name

        others = {key: saved(f"{key}.csv", settings.pop(key)) for key in {"unlabeled", "test"} & {*settings}}
        return load_dataset(ReadOptions(saved("data.csv", content), **others, **settings))

    return load


def assert_holds(data, frame):
    expected = frame.drop(columns="label").assign(joined=(frame.joined - pd.Timestamp(0)).dt.days)
    expected = expected.astype({name: "category" if name == "city" else "float32" for name in expected})
    pd.testing.assert_frame_equal(data.x, expected, check_exact=True)
    assert data.classes == ["cat", "dög"]
    assert data.y.tolist() == [{"cat": 0, "dög": 1}.get(label, -1) for label in frame.label]


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def german(frame):
    frame = frame.assign(income=[f"{value:,}".replace(",", ".") for value in frame.income])
    return csv(frame, sep=";", decimal=",", date_format="%d.%m.%Y")


SAVED = {
    "clean": csv,
    "tabs": lambda f: csv(f, sep="\t"),
    "german": lambda f: german(f).encode("cp1252"),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "thousands": lambda f: csv(f.assign(income=[f"${value:,}" for value in f.income])),
    "trailing minus": lambda f: csv(f.assign(größe=[f"{-v}-" if v < 0 else v for v in f["größe"]])),
    "bom": lambda f: csv(f, lineterminator="\r\n").encode("utf-8-sig"),
    "ctrl-z": lambda f: (csv(f) + "\x1a").encode("cp1252"),
    "code fence": lambda f: f"```csv\n{csv(f)}```\n",
    "units": lambda f: csv(f).replace("\n", "\n(m),(€),,,,\n", 1),
    "old mac": lambda f: csv(f, lineterminator="\r"),
    "utf-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "utf-16 without bom": lambda f: csv(f).encode("utf-16-le"),
    "gzip": lambda f: gzip.compress(csv(f).encode()),
    "title": lambda f: "Survey, 2024\n\n" + csv(f),
    "padded title": lambda f: "sep=;\nSurvey;;;;;\n;;;;;\n" + german(f),
    "empty rows": lambda f: csv(f).replace("\n", "\n\n,,,,,\n  \n", 3),
    "repeated header": lambda f: csv(f[:9]) + csv(f[9:]),
    "total": lambda f: csv(f) + "Total,123,,,,\n",
    "spaces": lambda f: csv(f, sep=";").replace(";", " ; ").replace("\n", " \n"),
    "trailing delimiter": lambda f: csv(f).replace("\n", ",\n"),
    "capitals": lambda f: csv(f.rename(columns={"label": "LABEL"})),
    "missing spelled out": lambda f: csv(f, na_rep="#N/A"),
    "month first": lambda f: csv(f, date_format="%m/%d/%Y"),
    "saved index": lambda f: f.to_csv(),
    "running number": lambda f: csv(f.assign(patient=np.random.default_rng(0).permutation(ROWS) + 500)),
    "named id": lambda f: csv(f.assign(CustomerID=np.arange(ROWS) * -7919)),
    "names": lambda f: csv(f.assign(seen_by=[f"Dr.\nNo{i}" for i in range(ROWS)])),
    "saved times as index": lambda f: f.set_index(pd.date_range("2024", periods=ROWS, freq="h")).to_csv(),
    "index reset": lambda f: csv(f.set_index(pd.date_range("2024", periods=ROWS, freq="h")).reset_index()),
    "two levels of index": lambda f: f.set_index([np.arange(ROWS) % 3 / 2, np.arange(ROWS) / 2]).to_csv(),
}


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_gives_the_same_values(load, frame, way):
    assert_holds(load(SAVED[way](frame)), frame)


def test_parquet_and_workbooks_give_the_same_values(tmp_path, frame):
    frame.astype({"city": "category"}).to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Read me": ["Notes"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, index=False, startrow=2, startcol=1)
    for name in ("a.parquet", "a.xlsx"):
        assert_holds(load_dataset(ReadOptions(tmp_path / name)), frame)


def test_reading_a_few_columns_at_a_time_changes_nothing(load, frame, monkeypatch):
    monkeypatch.setattr(delimited, "TEXT_AT_ONCE", 900)
    monkeypatch.setattr(delimited, "BLOCK", 300)
    assert_holds(load(SAVED["empty rows"](frame)), frame)


def test_valid_utf8_is_never_taken_for_windows_text(load, frame):
    assert load(frame.replace("dög", "蛾槽晶韭")).classes == ["cat", "蛾槽晶韭"]
    russian = "a,label\n1,кот\n2,пёс\n".encode("cp1251")
    assert load(russian, encoding="cp1251").classes == ["кот", "пёс"]


def test_lists_in_parquet_become_columns(tmp_path):
    x = np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
    pd.DataFrame({"e": list(x), "label": [0, 1] * 3}).to_parquet(tmp_path / "a.parquet")
    np.testing.assert_array_equal(load_dataset(ReadOptions(tmp_path / "a.parquet")).x, x)


def test_other_files_are_matched_by_column_name_and_follow_in_order(load, frame):
    frame = frame.fillna({"label": "cat"})
    data = load(frame[:20], unlabeled=german(frame[20:30].iloc[:, ::-1]), test=frame[30:])
    frame.loc[20:29, "label"] = None
    assert_holds(data, frame)
    assert data.is_test.tolist() == [False] * 30 + [True] * 10


def test_test_rows_without_a_label_are_left_out_with_a_warning(load, frame):
    data = load(frame[:20], test=frame[20:])
    assert data.is_test.sum() == frame.label[20:].notna().sum()
    assert len(data.x) == len(data.y) == len(data.ids)
    assert any("without a label" in warning for warning in data.warnings)


@pytest.mark.parametrize("setting", ["id", None])
def test_ids_stay_as_typed_and_out_of_the_features(load, frame, setting):
    ids = [f"{number:04}" for number in range(ROWS - 1)] + ["X7"]
    data = load(frame.assign(id=ids), id=setting)
    assert_holds(data, frame)
    assert data.ids.tolist() == ids


def test_row_numbers_name_their_file_when_two_files_have_unlabeled_rows(load, frame):
    assert load(frame).ids.tolist() == list(range(1, ROWS + 1))
    assert load(frame, unlabeled=frame[:2]).ids[-3:].tolist() == [
        "data.csv:40",
        "unlabeled.csv:1",
        "unlabeled.csv:2",
    ]


@pytest.mark.parametrize("numeric", [True, False])
def test_a_column_that_gives_away_the_label_gets_a_warning(load, frame, numeric):
    leak = (frame.label == "cat") + np.linspace(0, 0.5, ROWS) if numeric else frame.label.str[0]
    assert load(frame).warnings == ()
    assert ["'leak'" in warning for warning in load(frame.assign(leak=leak)).warnings] == [True]


@pytest.mark.parametrize(
    ("labels", "minus_one", "classes", "y"),
    [
        (["cat", "dog", "-1", ""], "auto", ["cat", "dog"], [0, 1, -1, -1]),
        (["-1", "+1", "1.0", ""], "auto", [-1, 1], [0, 1, 1, -1]),
        (["10", "2", "0", "-1"], "auto", [0, 2, 10], [2, 1, 0, -1]),
        (["-1", "0", "1"], "class", [-1, 0, 1], [0, 1, 2]),
        (["-1", "0", "1"], "unlabeled", [0, 1], [-1, 0, 1]),
        (["+", "-", "?"], "auto", ["+", "-"], [0, 1, -1]),
        ([" none", "mild ", "N/A"], "auto", ["mild", "none"], [1, 0, -1]),
        (["=1+1", "<script>"], "auto", ["<script>", "=1+1"], [1, 0]),
    ],
)
def test_labels(load, labels, minus_one, classes, y):
    data = load(pd.DataFrame({"a": 0.5, "label": labels}), minus_one=minus_one)
    assert (data.classes, data.y.tolist()) == (classes, y)


def test_the_decimal_setting_settles_an_unclear_number(load):
    text = "a;label\n1,234;x\n2,500;y\n"
    assert load(text, decimal=".").x.a.tolist() == [1234, 2500]
    assert load(text, decimal=",").x.a.tolist() == [np.float32(1.234), 2.5]


LONG = "a,b,label\n" + "".join(f"{i / 4},{i % 3},{'xy'[i % 2]}\n" for i in range(30))


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "empty"),
        ("a,label\n", {}, "no rows"),
        ("  ", {}, "no table"),
        (LONG, {"target": "lable"}, "Did you mean 'label'.*'a', 'b', 'label'"),
        (LONG, {"ignore": ("c",)}, "`ignore` is 'c'"),
        (LONG, {"target": "a"}, "continuous"),
        (LONG, {"encoding": "klingon"}, "klingon"),
        (LONG[10:], {"target": "kind"}, "`header: true`"),
        (LONG.replace("y", "x"), {}, "class 'x'"),
        (LONG + "\n,,\n-inf,1,x\n", {}, "line 34, column 'a': '-inf'"),
        (LONG + "1e39,1,x\n", {}, "line 32.*too large"),
        (LONG + "about 3,1,x\n", {}, "line 32, column 'a': 'about 3'"),
        (LONG + "3.5,1", {}, "line 32.*cut short"),
        (LONG + "3,5,1,x\n", {}, "line 32.*4 cells"),
        (LONG.replace("0.25,1,y", '0.25,"1,2,y'), {}, "line 3: .*quote is not closed"),
        (gzip.compress(LONG.encode())[:-20], {}, "cut short"),
        (LONG.encode() + b"1,1,\xe9\n", {"encoding": "utf-8"}, "`encoding`"),
        ("a,a,label\n1,2,x\n", {}, "2 columns are named 'a'"),
        ("a,label\n1,-1\n2,0\n3,1\n", {}, "minus_one"),
        ("a,label\n1,cat\n2,Cat\n", {}, "only in case"),
        ("a;label\n1.234;x\n2.500;y\n", {}, "line 2, column 'a'.*decimal"),
        ("a,label\n01/02/2024,x\n03/04/2024,y\n", {}, "line 2.*day or the month"),
        (LONG, {"unlabeled": "a\n1\n2\n"}, "unlabeled.csv.*lacks the column 'b'"),
        (LONG, {"unlabeled": "a,b,c\n1,2,3\n"}, "unlabeled.csv.*'c'"),
        (LONG, {"unlabeled": "a,b\nhigh,2\n"}, "unlabeled.csv, line 2, column 'a'"),
        (LONG, {"test": "a,b\n1,2\n"}, "test.csv: `target`"),
        (LONG, {"test": "a,b,label\n1,2,z\n"}, "test.csv, line 2.*'z'"),
    ],
    ids=lambda value: "" if len(str(value)) > 40 else None,
)
def test_a_fault_is_named(load, text, settings, message):
    with pytest.raises(UserError, match=message):
        load(text, **settings)


@pytest.mark.parametrize(("name", "save"), [("a.parquet", "to_parquet"), ("a.xlsx", "to_excel")])
def test_a_truncated_binary_table_is_named(tmp_path, frame, name, save):
    path = tmp_path / name
    getattr(frame, save)(path)
    with pytest.raises(UserError, match="both be tables"):
        load_dataset(ReadOptions("digits", unlabeled=path))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=f"{name}.*cut short"):
        load_dataset(ReadOptions(path))
