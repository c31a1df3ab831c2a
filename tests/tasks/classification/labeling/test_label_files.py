"""No label is lost, or given to the wrong row, whatever happens to the files."""

import json
import shutil
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from labeler import Labeler, clusters
from project import ROOT

from selftrain.core import files
from selftrain.core.errors import UserError
from selftrain.io.formats import ReadOptions
from selftrain.io.label_words import is_one_edit_from
from selftrain.io.loader import load_dataset
from selftrain.semi_supervised.features import fit_features
from selftrain.tasks.classification.labeling import loop
from selftrain.tasks.classification.labeling.scoring import Scored


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    """These tests look at no score, and are spared the fits."""

    def scored(data, *_, **__):
        return Scored(fit_features(data, np.arange(len(data.y)), keep_images=False))

    monkeypatch.setattr(loop, "scored", scored)
    monkeypatch.setattr("selftrain.semi_supervised.choosing.NEW_CLASSES", -1)


def started(folder, ids=None, **settings):
    table, truth = clusters(120)
    if ids is not None:
        table.insert(0, "id", ids)
    user = Labeler(folder, table, truth, **settings)
    user.label()
    return user, table


def labeled(user, **settings):
    """The label that a run gives each row that has one, by its x0."""
    paths = {"dataset": user.folder / "d.csv", "labels_file": user.folder / "d.labels.csv"}
    data = load_dataset(ReadOptions.of(paths | settings))
    cells = pd.read_csv(user.folder / "d.csv", dtype=str).x0
    return {cell: data.spellings[y] for cell, y in zip(cells, data.y, strict=True) if y >= 0}


def as_given(*sheets):
    return {
        cell: label for sheet in sheets for cell, label in zip(sheet.x0, sheet.label, strict=True) if label
    }


def test_a_round_moves_the_filled_rows_and_never_writes_the_data(tmp_path):
    user, _ = started(tmp_path)
    data = (tmp_path / "d.csv").read_bytes()
    sheet = user.filled()
    assert list(sheet) == ["id", "label", "suggestion", "x0", "x1", "x2", "x3", "key"]
    assert user.answer()["labels"] == 20
    labels = user.read("labels")
    assert labels[["id", "label"]].equals(sheet[["id", "label"]])
    assert labels.drawn.value_counts().to_dict() == {"chosen": 15, "random": 5}
    assert (user.read("to_label").label == "").all() and (tmp_path / "d.csv").read_bytes() == data
    assert labeled(user) == as_given(sheet)


SAVINGS = {
    "semicolons": lambda table: table.to_csv(index=False, sep=";").encode("cp1252"),
    "unicode text": lambda table: table.to_csv(index=False, sep="\t").encode("utf-16"),
    "title, gaps and a total": lambda table: (
        "Round 1\n\n" + table.to_csv(index=False).replace("\n", "\n,,,\n", 3) + "Total,,\n"
    ).encode("utf-8-sig"),
    "sorted": lambda table: table.sort_values("label").to_csv(index=False).encode(),
    "columns moved": lambda table: table.iloc[:, ::-1].rename(columns=str.title).to_csv(index=False).encode(),
    "with an index": lambda table: table.to_csv().encode(),
    "two columns left": lambda table: table[["id", "label"]].to_csv(index=False).encode(),
    "zeros dropped": lambda table: table.assign(id=table.id.astype(int)).to_csv(index=False).encode(),
    "zeros and keys dropped": lambda table: (
        table[["id", "label"]].assign(id=table.id.astype(int)).to_csv(index=False).encode()
    ),
    "ids rounded": lambda table: table.assign(id="1.23457E+18").to_csv(index=False).encode(),
    "padded": lambda table: table.assign(label=" " + table.label + "\xa0").to_csv(index=False).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_the_file_to_fill_in_survives_a_spreadsheet(tmp_path, saving):
    user, _ = started(tmp_path, ids=[f"{row:05}" for row in range(120)])
    sheet = user.filled().replace({"label": {"eel": "café"}})
    (tmp_path / "d.to_label.csv").write_bytes(SAVINGS[saving](sheet))
    assert user.label()["warnings"] == ""
    assert labeled(user) == as_given(sheet)
    assert set(user.read("labels").id) == set(sheet.id) and (user.read("labels").drawn == "random").sum() == 5


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace("id,label", "id,class"), "no line names the columns"),
        (lambda text: text.replace(",cat,", ',"cat,', 1), "a quote is not closed"),
        (lambda text: text.replace(",cat,", ",cat, big,", 1), "more cells than the header"),
        (lambda text: text.replace(",cat,", ",cat;dog,", 1), "'cat;dog' look like several labels"),
        (lambda text: text + "999,cat\n", "no row for 1 label.*line 22"),
    ],
)
def test_a_file_that_is_ambiguous_is_refused_and_left_as_it_is(tmp_path, spoil, cause):
    user, _ = started(tmp_path)
    text = spoil(user.filled().to_csv(index=False))
    (tmp_path / "d.to_label.csv").write_text(text)
    with pytest.raises(UserError, match=cause):
        user.label()
    assert (tmp_path / "d.to_label.csv").read_text() == text and user.read("labels").empty


def test_sorting_only_some_columns_is_noticed(tmp_path):
    user, _ = started(tmp_path)
    sheet = user.filled()
    user.write("to_label", sheet.assign(key=sheet.key.to_numpy()[::-1]))
    with pytest.raises(UserError, match="only some columns were sorted"):
        user.label()


def test_skipped_rows_are_not_asked_for_again_but_may_come_late(tmp_path):
    user, _ = started(tmp_path)
    whole = user.filled()
    user.write("to_label", whole.assign(label=whole.label.where(whole.index % 2 == 0, "")))
    assert user.label()["labels"] == 10 and not set(user.read("to_label").id) & set(whole.id)
    user.write("to_label", whole)  # it was still open in the spreadsheet
    assert user.label()["labels"] == 20 and (user.read("labels").drawn == "random").sum() == 5


def test_an_untouched_file_is_written_again_and_one_with_other_work_is_left(tmp_path):
    user, _ = started(tmp_path)
    first = user.read("to_label")
    assert user.label()["labels"] == 0 and user.read("to_label").equals(first)
    assert user.label("--rows", "8")["asked"] == len(user.read("to_label")) == 8
    user.write("to_label", first.assign(suggestion="cat"))
    assert (
        "`label` is empty" in user.label()["warnings"] and (user.read("to_label").suggestion == "cat").all()
    )


@pytest.mark.parametrize("writes", range(3))
def test_a_kill_between_any_two_writes_changes_nothing(tmp_path, monkeypatch, writes):
    user, _ = started(tmp_path)
    user.write("to_label", user.filled())
    before = {path: path.read_bytes() for path in tmp_path.glob("d.*")}
    user.label()
    after = {path: path.read_bytes() for path in before}
    for path, content in before.items():
        path.write_bytes(content)

    allowed, replacing = iter(range(writes)), files.replacing
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(files, "replacing", lambda path: [next(allowed), replacing(path)][1])
        user.label()
    assert user.label()["labels"] == 20 and {path: path.read_bytes() for path in before} == after


def test_a_file_that_is_saved_during_a_round_is_not_replaced(tmp_path, monkeypatch):
    user, _ = started(tmp_path)
    whole, choose = user.filled(), loop.choose
    user.write("to_label", whole.assign(label=whole.label.where(whole.index < 10, "")))
    with monkeypatch.context() as patch, pytest.raises(UserError, match="saved meanwhile"):
        patch.setattr(loop, "choose", lambda *given: [user.write("to_label", whole), choose(*given)][1])
        user.label()
    assert user.label()["labels"] == 20


@pytest.mark.parametrize("ids", [None, "kept", "renumbered"])
def test_labels_find_their_rows_in_data_that_is_reordered_and_extended(tmp_path, ids):
    user, table = started(tmp_path, ids=ids and range(1000, 1120))
    first = user.filled()
    user.answer()
    second = user.filled()
    user.write("to_label", second)

    more = clusters(30, seed=1)[0]
    table = pd.concat([table, more.assign(id=range(2000, 2030)) if ids else more]).sample(
        frac=1, random_state=0
    )
    table = table.iloc[:, ::-1].assign(added=np.arange(150) % 7)
    user.save_data(table.assign(id=range(1000, 1150)) if ids == "renumbered" else table)
    assert labeled(user) == as_given(first)
    user.configure(user.entry | {"ignore": ["x1"]})
    assert user.label()["labels"] == 40 and labeled(user, ignore=["x1"]) == as_given(first, second)
    assert not set(user.read("to_label").x0) & {*first.x0, *second.x0}
    data = pd.read_csv(tmp_path / "d.csv", dtype=str)
    cells = data.set_index("id" if ids else (data.index + 1).astype(str)).x0
    assert [user.truth[cells[id]] for id in user.read("labels").id] == user.read("labels").label.tolist()


def test_an_edited_row_is_known_by_its_id(tmp_path):
    user, table = started(tmp_path, ids=[f"r{row}" for row in range(120)])
    sheet = user.filled()
    user.answer()
    user.save_data(table.assign(x1=table.x1.round(2))[::-1])
    assert "only the ID shows" in user.label()["warnings"] and labeled(user) == as_given(sheet)
    assert user.label()["warnings"] == ""


def test_a_label_whose_row_has_gone_is_kept_and_given_to_no_other(tmp_path):
    user, table = started(tmp_path)
    sheet = user.filled()
    user.answer()
    user.save_data(table.drop(index=int(sheet.id[0]) - 1))
    assert "no row for 1 label" in user.label()["warnings"] and labeled(user) == as_given(sheet[1:])
    user.save_data(table)
    assert user.label()["labels"] == 20 and labeled(user) == as_given(sheet)
    user.save_data(table * 2)
    with pytest.raises(UserError, match="no row for 20 labels"):
        user.label()


def test_a_label_can_be_corrected_and_added_in_the_labels_file(tmp_path):
    user, table = started(tmp_path)
    sheet = user.filled()
    user.answer()
    labels = user.read("labels").assign(note="")
    labels.loc[0, ["label", "note"]] = ["horse", "looked again"]
    extra = next(row for row in range(1, 121) if str(row) not in set(labels.id))
    labels.loc[20] = [str(extra), "dog", "", "", ""]
    user.write("labels", labels, sep=";")
    user.write("to_label", sheet)
    assert "and is kept" in user.label()["warnings"] and user.read("labels").note[0] == "looked again"
    assert labeled(user) == as_given(sheet) | {sheet.x0[0]: "horse", str(table.x0[extra - 1]): "dog"}

    labels.loc[21] = [labels.id[0], "dog", "", "", ""]
    user.write("labels", labels)
    with pytest.raises(UserError, match=r"line 2 and .*line 23 give one row"):
        user.label()


def test_how_a_row_was_drawn_outlives_its_column(tmp_path):
    user, _ = started(tmp_path)
    user.answer()
    labels = user.read("labels")
    user.write("labels", labels[["id", "label"]])
    user.label()
    assert user.read("labels").equals(labels)


def test_saving_an_older_copy_of_the_labels_file_keeps_its_correction_and_the_later_round(tmp_path):
    user, _ = started(tmp_path)
    first = user.filled()
    user.answer()
    older, second = user.read("labels"), user.filled()
    user.answer()
    older.loc[0, "label"] = "horse"
    user.write("labels", older.drop(index=1))
    assert "20 labels went back in" in user.label()["warnings"]
    assert labeled(user) == as_given(first.drop(index=1), second) | {first.x0[0]: "horse"}
    assert "went back in" not in user.label()["warnings"]


def test_a_typing_error_is_kept_with_a_warning_and_a_new_class_without(tmp_path):
    user, _ = started(tmp_path)
    user.answer()
    sheet = user.filled()
    sheet.loc[:3, "label"] = ["dgo", "horse", "Cat", "?"]
    user.write("to_label", sheet)
    warnings = user.label()["warnings"]
    assert "'dgo' (1 row) looks like a typing error for 'dog'" in warnings and "horse" not in warnings
    assert [labeled(user).get(cell) for cell in sheet.x0[:4]] == ["dgo", "horse", "cat", None]
    assert user.read("labels").label[20:24].tolist() == ["dgo", "horse", "Cat", "?"]


@pytest.mark.parametrize(
    ("text", "other", "is_near"),
    [
        *(
            (text, "billing", True)
            for text in ("biling", "billling", "bliling", "billinf", "billing.", "illing")
        ),
        ("top up", "top_up", True),
        *(("shipping", "billing", False), ("class_12", "class_13", False), ("type_a", "type_b", False)),
        *(("M", "F", False), ("10", "100", False)),
    ],
)
def test_what_counts_as_a_typing_error(text, other, is_near):
    assert is_one_edit_from(text, other) == is_near


def test_the_users_cells_stay_text_and_cannot_pass_for_ours(tmp_path):
    table, truth = clusters(40)
    texts = [f'=HYPERLINK("é{row}") and\na, b, c, d, e, f, g, h' for row in range(40)]
    table = table.assign(text=texts, Key="k", suggestion="-x", name=[f"@{row}" for row in range(40)])
    user = Labeler(tmp_path, table, np.where(truth == "cat", "+ve", "-ve"), id="name")
    user.label()
    assert (tmp_path / "d.to_label.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    sheet = user.filled()
    assert sheet.text.str.startswith("'=").all() and set(sheet["suggestion (data)"]) == {"'-x"}
    user.answer()
    assert set(user.read("labels").label) == {"'+ve", "'-ve"} and user.read("labels").id.str.match("'@").all()
    assert labeled(user, id="name") == as_given(sheet)


@pytest.mark.parametrize("record", [None, "{", '{"asked": 3}'])
def test_the_labels_outlive_the_record_of_rounds(tmp_path, record):
    user, _ = started(tmp_path)
    user.answer()
    (tmp_path / "d.rounds.json").unlink()
    with suppress(TypeError):
        (tmp_path / "d.rounds.json").write_text(record)
    said = user.answer()
    assert said["labels"] == 40 and ("is damaged" in said["warnings"]) == bool(record)
    assert (user.read("labels").drawn == "random").sum() == 5  # of the second round, none is known to be


def test_label_files_of_format_1_still_find_their_rows(tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/labels-1", tmp_path, dirs_exist_ok=True)
    table = pd.read_csv(tmp_path / "d.csv", dtype=str, keep_default_na=False)
    truth = table.pop("truth")
    user = Labeler(tmp_path, table[::-1], truth[::-1])
    assert user.answer()["labels"] == 16 and (user.read("labels").drawn == "random").sum() == 4
    assert all(user.truth[cell] == label for cell, label in labeled(user).items())

    (tmp_path / "d.rounds.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UserError, match="Upgrade selftrain"):
        user.label()
