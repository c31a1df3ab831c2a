"""A table gives the same features as a file, as a DataFrame and as `SelfTrainer`'s X, and loses no class."""

import joblib
import numpy as np
import pandas as pd
import pytest
from exporting import export, predict

from selftrain import SelfTrainer
from selftrain.core.errors import UserError
from selftrain.io.formats import ReadOptions
from selftrain.io.loader import load_dataset
from selftrain.pipeline.config.objects import plain

pytestmark = pytest.mark.usefixtures("rough_shares", "alike_pools")

ROWS, LABELED = 120, 70
FEATURES = ["size", "note", *(f"vector_{entry}" for entry in range(4))]
TOPICS = [["invoice", "refund", "charge"], ["parcel", "courier", "box"]]


def table():
    """Each text is there twice. The index, the ID and the annotator's columns are no features."""
    rng, y = np.random.default_rng(0), np.arange(ROWS) // 2 % 2
    has_label = np.arange(ROWS) < LABELED
    notes = [" ".join([*rng.choice(TOPICS[k], 2), "again", f"no{row}"]) for row, k in enumerate(y[::2])]
    columns = {
        "id": np.arange(ROWS) + 500,
        "size": rng.normal(y).round(3),
        "note": np.repeat(notes, 2),
        "vector": list(rng.normal(y[:, None], size=(ROWS, 4)).round(4)),
        "annotator": np.where(has_label, 1, np.nan),
        "lead_time": np.where(has_label, rng.random(ROWS).round(2), np.nan),
        "label": np.where(has_label, np.array(["bill", "post"])[y], ""),
    }
    return pd.DataFrame(columns, pd.date_range("2024", periods=ROWS, freq="h", name="seen")), y


def test_every_way_in_gives_the_same_features(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, _ = table()
    frame.to_parquet("t.parquet")
    frame.rename_axis(None).to_csv("t.csv")
    paths = ["t.parquet", "t.csv", plain(frame, tmp_path / "results")]
    first, *others = (load_dataset(ReadOptions(tmp_path / path)) for path in paths)
    assert list(first.x) == FEATURES and first.texts == ["note"]
    assert first.split_groups[:6].tolist() == [0, 0, 1, 1, 2, 2]
    np.testing.assert_allclose(first.x.iloc[:, 2:], np.stack(frame.vector), atol=1e-6)
    for other in others:
        pd.testing.assert_frame_equal(other.x, first.x)
    X = frame.drop(columns="label")
    model = SelfTrainer("weighted", max_iterations=1).fit(X, frame.label)
    pd.testing.assert_frame_equal(model._features(X), first.x)
    assert "'annotator', 'lead_time'" in " ".join(model.notes_)


def test_an_export_takes_vectors_as_lists_or_as_text(tmp_path):
    frame, y = table()
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv")
    model = export(tmp_path, "t.parquet")
    labels, bare = predict(model, tmp_path / "t.csv").label.tolist(), joblib.load(model / "model.joblib")
    assert np.mean(np.array(["bill", "post"])[y] == labels) > 0.9
    assert bare.predict(frame).tolist() == bare.predict(pd.read_csv(tmp_path / "t.csv")).tolist() == labels


def saved(folder, **columns):
    pd.DataFrame(columns).to_csv(folder / "t.csv", index=False)
    return folder / "t.csv"


@pytest.mark.parametrize(
    "spelling",
    ["[{}, {}, {}, {}]", "[{} {}\n {} {}]", "{{{},{},{},{}}}", "{} {} {} {}", "[np.float32({}), {}, {}, {}]"],
)
def test_vectors_in_text_are_numbers(tmp_path, spelling):
    vectors = np.random.default_rng(0).normal(size=(30, 4)).round(3)
    cells = [spelling.format(*vector) for vector in vectors]
    cells[7], vectors[7] = "", np.nan
    data = load_dataset(ReadOptions(saved(tmp_path, v=cells, label=np.arange(30) % 2)))
    np.testing.assert_allclose(data.x, vectors, atol=1e-6)


@pytest.mark.parametrize(("cell", "cause"), [("[0.1 ... 0.3]", "cut short"), ("[0.1, 0.2]", "has 2 entries")])
def test_a_broken_vector_is_refused_by_its_line(tmp_path, cell, cause):
    path = saved(tmp_path, v=["[0.1, 0.2, 0.3]"] * 9 + [cell], a=np.arange(10) / 3, label=np.arange(10) % 2)
    with pytest.raises(UserError, match=f"line 11, column 'v': the cell .*{cause}"):
        load_dataset(ReadOptions(path))
    assert list(load_dataset(ReadOptions(path, ignore=("v",))).x) == ["a"]


@pytest.mark.parametrize(
    "topics",
    [
        ["发票 退款 收费 付款", "包裹 快递 送货 地址", "我的 请问 今天 还是 非常"],
        ["ใบเสร็จ คืนเงิน ราคา บัตร", "พัสดุ ส่งของ ที่อยู่ กล่อง", "วันนี้ มาก ครับ ไม่ได้ ช่วย"],
    ],
    ids=["Chinese", "Thai"],
)
def test_text_without_spaces_is_learnt(topics):
    rng, y = np.random.default_rng(0), np.arange(150) % 2
    *telling, filler = (words.split() for words in topics)
    texts = ["".join(rng.permutation([*rng.choice(telling[k], 3), *rng.choice(filler, 5)])) for k in y]
    assert SelfTrainer("weighted").fit(texts[:50], y[:50]).score(texts[50:], y[50:]) > 0.9


def test_short_texts_are_a_feature_if_their_column_is_named_as_text(tmp_path):
    texts = [f"{TOPICS[row % 2][row % 3]} w{row // 4}" for row in range(ROWS)]
    data = load_dataset(
        ReadOptions(saved(tmp_path, search_query=texts, label=np.arange(ROWS) % 2), groups="auto")
    )
    assert data.texts == ["search_query"] and data.groups is None


def test_a_flag_for_having_a_label_is_no_feature(tmp_path):
    frame, _ = table()
    has_label = frame.label != ""
    columns = {"size": frame["size"], "done": has_label, "votes": has_label * (1 + np.arange(ROWS) % 3)}
    assert list(load_dataset(ReadOptions(saved(tmp_path, **columns, label=frame.label))).x) == ["size"]


@pytest.mark.parametrize("blank", ["", None])
def test_na_among_codes_is_a_class_in_y_as_in_a_file(blank):
    x, y = np.arange(30)[:, None] % 3 + np.linspace(0, 0.1, 30)[:, None], ["NA", "EU", blank] * 10
    model = SelfTrainer("weighted").fit(x, y)
    assert model.classes_.tolist() == ["EU", "NA"]
    assert model.score(x[[0, 0, 1]], ["NA", "NA", "NA"]) == pytest.approx(2 / 3)


def classes_of(folder, labels, **settings):
    data = load_dataset(ReadOptions(saved(folder, a=np.arange(len(labels)) / 7, label=labels), **settings))
    return data.spellings, int((data.y < 0).sum())


@pytest.mark.parametrize(
    ("labels", "classes", "unlabeled"),
    [
        (["Na", "K", "nan"] * 5, ["K", "Na"], 5),
        (["NAT", "Null", "NULL", ""] * 5, ["NAT", "Null"], 10),
        (["Nan", "nan", "Bo"] * 5, ["Bo", "Nan"], 5),
        (["NA", "EU", ""] * 5, ["EU", "NA"], 5),
        (["NA", "POS", "NEG"] * 5, ["NEG", "POS"], 5),
        (["0", "1", "na"] * 5, ["0", "1"], 5),
        (["1", "1.0", "2", "1"] * 5, ["1", "2"], 0),
        (["cat", "dog"] * 10 + ["CAT"] * 2, ["cat", "dog"], 0),
        (["C#", "C", "F#"] * 5, ["C", "C#", "F#"], 0),
    ],
)
def test_a_label_that_only_resembles_another_word_is_kept(tmp_path, labels, classes, unlabeled):
    assert classes_of(tmp_path, labels) == (classes, unlabeled)


@pytest.mark.parametrize(
    "labels", [["AABB", "aabb", "wild"] * 5, ["AABB", "wild"] * 30 + ["AaBb"] * 3, ["1.1", "1.10", "2"] * 5]
)
def test_spellings_that_may_be_two_classes_need_a_setting(tmp_path, labels):
    with pytest.raises(UserError, match=r"merge_labels: true.*types: \{label: category\}"):
        classes_of(tmp_path, labels)
    assert len(classes_of(tmp_path, labels, merge_labels=True)[0]) == 2
    assert len(classes_of(tmp_path, labels, types=(("label", "category"),))[0]) == 3


@pytest.mark.parametrize("several", [["bill#post"], ["post, bill"], ["x|y", "y|x"]])
def test_several_labels_on_a_row_are_refused(tmp_path, several):
    with pytest.raises(UserError, match="several labels on one row"):
        classes_of(tmp_path, ["bill", "post", *several] * 5)


def test_many_named_classes_with_two_labels_each_are_classes(tmp_path):
    assert len(classes_of(tmp_path, [f"intent{number}" for number in range(40)] * 2)[0]) == 40
