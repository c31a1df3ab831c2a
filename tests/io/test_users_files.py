"""Kinds of files that users bring. Each is read rightly, or what was guessed or lost is counted."""

import gzip
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.formats import ReadOptions
from selftrain.io.loader import load_dataset

FILES = Path(__file__).parents[1] / "fixtures" / "files"


def case(name, **settings):
    return load_dataset(ReadOptions.of({"dataset": FILES / name} | settings))


def warnings(data):
    return " ".join(data.warnings)


def labels(data):
    return [data.spellings[y] if y >= 0 else None for y in data.y]


@pytest.fixture
def load(tmp_path):
    def load(text, **settings):
        for role in {"unlabeled", "test"} & settings.keys():
            (tmp_path / f"{role}.csv").write_text(settings[role])
            settings[role] = tmp_path / f"{role}.csv"
        (tmp_path / "data.csv").write_text(text if isinstance(text, str) else text.to_csv(index=False))
        return load_dataset(ReadOptions.of({"dataset": tmp_path / "data.csv"} | settings))

    return load


@pytest.fixture
def plain():
    return pd.read_csv(FILES / "noheader.data", names=["size", "weight", "label"])


def assert_holds(data, frame):
    np.testing.assert_array_equal(data.x.iloc[:, [0, -1]], frame.iloc[:, :2].astype("float32"))
    assert labels(data) == [None if pd.isna(label) else label for label in frame.label]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("noheader.data", {}),
        ("noheader.data", {"target": "bad"}),
        ("noheader.data", {"target": "3", "header": False}),
        ("r_table.tsv", {}),
        ("r_table.txt", {}),
        ("spark.parquet", {}),
        ("quotes.tsv", {}),
        ("ditto.tsv", {}),
    ],
)
def test_no_row_is_lost(plain, name, settings):
    data = case(name, **settings)
    assert_holds(data, plain)
    assert ("quote that is not closed" in warnings(data)) == (name in ("quotes.tsv", "ditto.tsv"))


def test_the_header_setting_overrules_the_guess(load, plain):
    numbers = "400.5,401.5,good\n" + plain.to_csv(index=False, header=False)
    assert len(load(numbers, target="good").y) == 61
    assert list(load(numbers, target="good", header=True).x) == ["400.5", "401.5"]
    assert "header: false" in warnings(load(numbers.replace("good", "label", 1)))
    assert list(load(plain.set_axis([0, 1, 2], axis=1), target="2").x) == ["0", "1"]


def test_a_first_row_with_gaps_is_no_title(load):
    rows = "1.5,2.5,3.5,b\n2.5,1.5,0.5,a\n" * 9
    assert len(load(",,,a\n" + rows).y) == 19
    assert "skipped 1 line above the table" in warnings(load("0.5,a\nu,v,w,label\n" + rows))


def test_a_delimiter_inside_cells_of_several_lines_does_not_win(load):
    rows = "".join(f'{i % 3};"Flat 1, Hill Road\nYork, UK\nnear a, b";{"xy"[i % 2]}\n' for i in range(20))
    assert load("a;address;label\n" + rows).y.tolist() == [0, 1] * 10


def test_a_first_row_whose_quote_runs_to_the_end_is_refused(load):
    with pytest.raises(UserError):
        load('a;b;"c\r\nd;e\r\n', header=False)


def test_other_files_without_a_header_are_matched_by_position(load, plain):
    text = plain.to_csv(index=False, header=False)
    pool = plain[["size", "weight"]][:3].to_csv(index=False, header=False)
    for dataset in (text, plain):
        data = load(dataset, unlabeled=pool, test="|a remark\n" + text.replace("d\n", "d.\n"))
        np.testing.assert_array_equal(data.x[60:63], data.x[:3])
        assert labels(data)[63:] == plain.label.dropna().tolist()
        assert "'bad.' (21 rows) is taken as 'bad'" in warnings(data)


@pytest.mark.parametrize(
    "options",
    [
        {"header": "size weight label"},
        {"header": "made by hand\nsize weight label", "fmt": "%9.2f", "footer": "the end"},
        {"header": "size,weight,label", "delimiter": ","},
        {"header": "size weight label", "delimiter": "\t"},
        {"header": "size weight label", "comments": ""},
        {"fmt": "%-8.2f"},
    ],
    ids=str,
)
def test_savetxt(tmp_path, plain, options):
    np.savetxt(tmp_path / "a.txt", plain.assign(label=np.arange(60) % 2), **options)
    data = load_dataset(ReadOptions(tmp_path / "a.txt"))
    np.testing.assert_array_equal(data.x, plain.iloc[:, :2].astype("float32"))
    assert (data.classes, data.y.tolist()) == ([0, 1], [0, 1] * 30)
    assert len(case("savetxt.txt").y) == 60


def test_both_of_pandas_index_columns_are_left_out():
    assert list(case("pd_index2.csv").x) == ["size", "weight"]


def test_rows_that_people_left_short_are_filled_up_and_counted(load, plain):
    data = load(plain.to_csv(index=False).replace(",\n", "\n"))
    assert_holds(data, plain)
    assert "filled up 20 lines" in warnings(data)


def test_doubled_tabs_and_numeric_labels_that_are_left_off(load, plain):
    frame = plain.assign(label=plain.label.map({"bad": "1", "good": "2"}))
    tabs = frame.fillna("?").to_csv(index=False, sep="\t").replace("\t21.6", "\t\t21.6")
    assert_holds(load(tabs), frame)
    assert_holds(load(frame.to_csv(index=False).replace(",\n", "\n")), frame)
    with pytest.raises(UserError, match=r"line 3.* has 2 cells"):
        load(frame.to_csv(index=False).replace(",21.6", "", 1))


def test_large_numbers_that_lie_close_together_stay_apart(load):
    steps = np.random.default_rng(0).integers(0, 90, 30)
    frame = pd.DataFrame({"epoch": 1_700_000_000 + steps, "label": ["x", "y"] * 15})
    x = load(frame.assign(moment=pd.to_datetime(frame.epoch, unit="s"))).x
    np.testing.assert_array_equal(x.epoch, steps - steps.min())
    np.testing.assert_allclose(x.moment * 86400, steps - steps.min(), atol=1e-3)


def test_quoted_line_breaks_and_delimiters_stay_in_their_cell(load):
    frame = pd.DataFrame({"note": ["hi, there\nbye", "a, b\nc, d"] * 9, "label": ["x", "y"] * 9})
    for order in (frame, frame.iloc[:, ::-1]):
        data = load(order)
        assert (data.x.note.tolist()[:2], data.y.tolist()) == (["hi, there bye", "a, b c, d"], [0, 1] * 9)


@pytest.mark.parametrize(("name", "rows"), [("sms.csv", 80), ("sms2.csv", 300)])
def test_cells_that_spill_into_unnamed_columns_are_counted_and_are_no_feature(name, rows):
    data = case(name, target="v1")
    assert (data.x.shape, data.texts) == ((rows, 1), ["v2"])
    assert re.search(r"2 rows, from line \d+ on, spilled", warnings(data))


@pytest.mark.parametrize("name", ["yes_none.csv", "yes_blank.csv"])
def test_a_tick_box_is_read_like_yes_and_no(name):
    assert case(name).x.telephone.tolist() == (pd.read_csv(FILES / name).telephone == "yes").tolist()


@pytest.mark.parametrize(
    "pair",
    [
        ("x", ""), ("1", ""), ("0", "NA"), ("no", "?"), ("yes", "true"), ("none", "unknown"),
        ("+", "-"), ("-", "?"), ("NA", ""), ("Red", "RED"), ("16777216", "16777217"), ("2024-01-31", ""),
        ("5 kg", "none"),
    ],
    ids=str,
)  # fmt: skip
def test_a_column_with_two_values_is_never_made_constant(load, pair):
    column = load(pd.DataFrame({"a": pair * 9, "b": 0.5, "label": ["x", "y", "y"] * 6})).x["a"]
    filled = column.fillna(column.mean()) if column.dtype.kind == "f" else column.cat.codes
    assert filled[0] != filled[1] and filled.tolist() == filled[:2].tolist() * 9


def test_a_category_written_as_a_float_elsewhere_is_the_same_category():
    data = case("p_tr.csv", unlabeled=FILES / "p_un.csv")
    assert list(data.x.deps.cat.categories) == ["0", "1", "2", "3+"]
    np.testing.assert_array_equal(
        data.x.deps[60:].astype(object).astype(float), pd.read_csv(FILES / "p_un.csv").deps
    )


def test_the_datasets_conventions_settle_what_another_file_leaves_open(load):
    text = "day;n;label\n" + "13/01/2024;1.234,5;x\n14/02/2024;2,5;y\n" * 5
    data = load(text, unlabeled="day;n\n01/02/2024;1.234\n")
    assert data.x.iloc[-1].tolist() == [(pd.Timestamp("2024-02-01") - pd.Timestamp(0)).days, 1234]
    assert "not in percent" in warnings(load("p,label\n12%,x\n15%,y\n", unlabeled="p\n12\n"))
    with pytest.raises(UserError, match=r"line 2.*'3 lb' is not in kg"):
        load("m,label\n" + "".join(f"{i} kg,{'xy'[i % 2]}\n" for i in range(0, 90, 3)), unlabeled="m\n3 lb\n")


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")]
)
def test_the_date_order_setting(load, order, day):
    text = "a,label\n01/02/03,x\n04/05/06,y\n"
    assert load(text, date_order=order).x.a[0] == (pd.Timestamp(day) - pd.Timestamp(0)).days
    with pytest.raises(UserError, match="`date_order: dmy`"):
        load(text)
    with pytest.raises(UserError, match=r"line 4.*does not fit `date_order: mdy`"):
        load(text + "13/05/06,y\n", date_order="mdy")


def test_two_digit_years_stay_together(load):
    data = case("born.csv")
    years = pd.to_datetime(data.x.born, unit="D").dt.year
    assert years.tolist() == [1900 + int(text[-2:]) for text in pd.read_csv(FILES / "born.csv").born]
    assert "60 dates" in warnings(data) and "1950 to 1999" in warnings(data)
    across = load("a,label\n13-Jan-98,x\n13-Jan-03,y\n").x.a
    assert pd.to_datetime(across, unit="D").dt.year.tolist() == [1998, 2003]


def test_types_overrule_what_is_inferred(load):
    frame = pd.DataFrame({"id": range(30), "zip": ["01", "1", "NA"] * 10, "day": 20240100 + np.arange(1, 31)})
    frame["label"] = ["x", "y"] * 15
    x = load(frame, types={"id": "number", "zip": "category", "day": "date"}).x
    assert (x.id.tolist(), x.zip.tolist()) == ([*range(30)], frame.zip.tolist())
    assert x.day.tolist() == [*range(19723, 19753)]
    with pytest.raises(UserError, match="line 2, column 'zip': '01' is not a date"):
        load(frame, types={"zip": "date"})
    with pytest.raises(UserError, match=r"`types` is 'zpi'.*Did you mean 'zip'"):
        load(frame, types={"zpi": "date"})


def test_merged_spellings_of_a_category_are_counted(load):
    frame = pd.DataFrame({"a": ["Paris", "Paris", "paris", "Rome", "", "NA"] * 5, "label": ["x", "y"] * 15})
    assert "changes 10 cells" in warnings(load(frame))
    assert load(frame, types={"a": "category"}).x.a.nunique() == 4


def test_labels_come_back_as_they_are_spelled(load):
    assert case("zeros.csv").classes == ["01", "02", "12"]
    for spellings, classes in [
        (["-1", "+1"], [-1, 1]),
        (["0.0", "1.0"], [0, 1]),
        (["FALSE", "TRUE"], None),
        (["1.50", "2.25"], None),
    ]:
        data = load(pd.DataFrame({"a": np.linspace(0, 1, 8), "label": spellings * 4}))
        assert (data.spellings, data.classes) == (spellings, classes or spellings)


def test_merged_labels_are_counted_and_types_keeps_them_apart(load):
    with pytest.raises(UserError, match=r"'250.1' \(20 rows\) and '250.10' \(19 rows\).*merge_labels.*types"):
        case("codes.csv")
    assert "'250.1' (20 rows) and '250.10' (19 rows)" in warnings(case("codes.csv", merge_labels=True))
    assert case("codes.csv", types={"label": "category"}).classes == ["250.1", "250.10", "401.9"]
    data = load(pd.DataFrame({"a": 0.5, "label": [*["cat"] * 5, "Cat", "dog", "dog.", "NA"] * 2}))
    assert data.classes == ["cat", "dog", "dog."]
    assert "'cat' (10 rows) and 'Cat' (2 rows)" in warnings(data)
    assert "punctuation stay different classes: 'dog' (2 rows) and 'dog.'" in warnings(data)
    assert load("a,label\n1,NA\n2,EU\n3,\n", types={"label": "text"}).y.tolist() == [1, 0, -1]


def test_255_beside_small_labels_gets_a_warning_that_minus_one_settles():
    assert "255 (16 rows)" in warnings(case("r19_u8.npz"))
    data = case("r19_u8.npz", minus_one="unlabeled")
    assert (data.classes, (data.y < 0).sum(), data.warnings) == ([0, 1, 2], 16, ())


def test_what_a_workbook_does_not_store_is_counted(load):
    assert "no value is stored for 38 formulas" in warnings(case("formulas.xlsx"))
    errors = case("error_label.xlsx")
    assert errors.classes == ["bad", "good"] and "'#VALUE!' (4 rows)" in warnings(errors)
    assert "2 cells with '#DIV/0!'" in warnings(load("a,label\n" + "1.5,x\n2.5,y\n#DIV/0!,y\n" * 2))


def test_merged_cells_hold_their_value_in_every_row():
    data = case("merged.xlsx")
    expected = pd.read_excel(FILES / "merged.xlsx").ffill()
    assert (labels(data), data.x.batch.tolist()) == (expected.label.tolist(), expected.batch.tolist())
    assert "120 cells are merged" in warnings(data)


def test_far_cells_of_a_workbook_cost_nothing(tmp_path, plain, monkeypatch):
    plain.to_excel(tmp_path / "a.xlsx", index=False)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)
    book.active["XFC1"] = "remarks"
    book.save(tmp_path / "a.xlsx")
    monkeypatch.setattr(limits, "SHEET", limits.SHEET._replace(most=61 * 4))
    assert_holds(load_dataset(ReadOptions(tmp_path / "a.xlsx")), plain)


def test_parquet_parts_are_read_in_order_with_their_folders_columns(tmp_path, plain):
    (tmp_path / "dask").mkdir()
    for part in range(12):
        plain[5 * part : 5 * part + 5].to_parquet(tmp_path / "dask" / f"part.{part}.parquet")
    assert_holds(load_dataset(ReadOptions(tmp_path / "dask")), plain)
    pq.write_to_dataset(pa.table(plain), tmp_path / "hive", ["label"])
    assert_holds(
        load_dataset(ReadOptions(tmp_path / "hive")),
        plain.sort_values("label", kind="stable", na_position="first"),
    )


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia"])
def test_sparse_matrices(tmp_path, form):
    x, y = np.random.default_rng(0).poisson(0.3, (30, 7)), np.arange(30) % 2
    sparse.save_npz(path := tmp_path / "X_train.npz", sparse.csr_array(x).asformat(form))
    with pytest.raises(UserError, match=r"there is no X_train_labels\.npy"):
        load_dataset(ReadOptions(path))
    np.save(tmp_path / "y_train.npy", y)
    data = load_dataset(ReadOptions(path, unlabeled=path))
    np.testing.assert_array_equal(data.x, np.vstack([x, x]))
    assert data.y.tolist() == [*y, *[-1] * 30]
    np.savez(path, x=sparse.csr_matrix(x), y=y)
    with pytest.raises(UserError, match="toarray"):
        load_dataset(ReadOptions(path))


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        *((limit, "noheader.data") for limit in ("ROWS", "COLUMNS", "CELLS", "BYTES")),
        *((limit, "spark.parquet") for limit in ("ROWS", "CELLS")),
        *((limit, "merged.xlsx") for limit in ("WORKBOOK", "SHEET")),
        *((limit, "r19_u8.npz") for limit in ("BYTES", "ROWS")),
    ],
)
def test_each_limit_is_enforced(monkeypatch, limit, name):
    monkeypatch.setattr(limits, limit, getattr(limits, limit)._replace(most=2))
    with pytest.raises(UserError, match=f"{name}.* past the limit of 2 "):
        case(name)


def test_small_files_that_unpack_past_a_limit_are_refused(tmp_path):
    member = gzip.compress(b"1,2,a\n3,4,b\n" * 500_000)
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"u,v,label\n") + member * 4000)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(bytes(1 << 23)) * 4000)
    (tmp_path / "a-images-idx3-ubyte.gz").write_bytes(gzip.compress(b"\0\0\x08\x03" + b"\0\1\0\0" * 3))
    sparse.save_npz(tmp_path / "wide.npz", sparse.coo_array((10**6, 10**6)))
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as book:
        book.writestr("sheet.xml", "")
        book.infolist()[0].file_size = 2 * limits.WORKBOOK.most
    for path in tmp_path.iterdir():
        with pytest.raises(UserError, match="past the limit"):
            load_dataset(ReadOptions(path))


def test_a_lack_of_memory_is_named(monkeypatch):
    def fail(*arguments):
        raise pa.ArrowMemoryError("malloc")

    monkeypatch.setattr("pyarrow.csv.open_csv", fail)
    with pytest.raises(UserError, match="does not fit in memory"):
        case("born.csv")
