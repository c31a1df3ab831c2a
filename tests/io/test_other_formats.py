"""JSON, the exports of labeling tools, ARFF, Stata, libsvm, folders of texts and tables of pictures."""

import gzip
import io
import json

import exporting
import in_process
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import samples
from PIL import Image

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.formats import ReadOptions
from selftrain.io.loader import load_dataset

TEXTS = [f"café bill number {row} is late" for row in range(30)]
LABELS = [*["billing", "shipping"] * 10, *[None] * 10]
RECORDS = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]
SIZES = np.arange(30) % 7 / 4


def load(path, content=None, **settings):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset(ReadOptions.of({"dataset": path} | settings))


def labels(data):
    return [data.spellings[y] if y >= 0 else None for y in data.y]


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def task(number, text, *answers, **more):
    results = ([{"from_name": "topic", "type": "choices", "value": {"choices": each}}] for each in answers)
    annotations = [{"result": result, **more} for result in results]
    guess = [{"result": [{"value": {"choices": ["guess"]}}]}]
    return {"id": number, "data": {"text": text}, "annotations": annotations, "predictions": guess}


TASKS = [
    task(row, text, *[[label]] * 2) if label else task(row, text, ["x"], was_cancelled=True)
    for row, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True))
]
DOCCANO = [
    {"id": row, "text": record["text"], "label": [record["label"]] if record["label"] else [], "Comments": []}
    for row, record in enumerate(RECORDS)
]
BRIEF = [record | {"annotation_id": row * 3, "lead_time": row / 7} for row, record in enumerate(RECORDS)]
JSON = {
    "lines.jsonl": lines(RECORDS),
    "lines.json": lines(RECORDS),
    "gaps.ndjson": lines({name: cell for name, cell in row.items() if cell} for row in RECORDS),
    "windows.jsonl": lines(RECORDS).replace("\n", "\r\n\r\n").encode("utf-16"),
    "packed.jsonl.gz": gzip.compress(lines(RECORDS).encode("utf-8-sig")),
    "records.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "rows": RECORDS}),
    **{
        f"{way}.json": pd.DataFrame(RECORDS).to_json(orient=way)
        for way in ("columns", "split", "index", "table")
    },
    "label-studio.json": json.dumps(TASKS),
    "label-studio-min.json": json.dumps(BRIEF),
    "label-studio.csv": pd.DataFrame(BRIEF).to_csv(index=False),
    "doccano.jsonl": lines(DOCCANO),
}


@pytest.mark.parametrize("name", JSON)
def test_every_kind_of_records_gives_the_same_table(tmp_path, name):
    data = load(tmp_path / name, JSON[name])
    assert labels(data) == LABELS and list(data.x) == data.texts == ["text"] and data.x.text.tolist() == TEXTS


def test_a_text_that_ends_in_half_an_emoji_is_read(tmp_path):
    data = load(tmp_path / "d.json", json.dumps([*RECORDS, {"text": "cut short \ud83d"}]))
    assert data.x.text[30] == "cut short ?"


def test_nested_values_vectors_and_long_ids_are_kept(tmp_path):
    records = [
        {
            "id": 2**62 + row,
            "meta": {"size": size},
            "tags": ["a", "b"][: row % 3],
            "v": [size, row % 2],
            "label": row % 2,
        }
        for row, size in enumerate(SIZES)
    ]
    data = load(tmp_path / "d.jsonl", lines(records))
    assert list(data.x) == ["meta.size", "tags", "v_0", "v_1"] and data.classes == [0, 1]
    assert (
        data.ids[1] == str(2**62 + 1)
        and data.x["meta.size"].tolist() == data.x.v_0.tolist() == SIZES.tolist()
    )


ARFF = "% pets\n@relation pets\n@attribute size numeric\n@attribute 'zip code' {1,2}\n"
ARFF += '@attribute born date "yyyy-MM-dd"\n@ATTRIBUTE label {billing,shipping}\n@data\n'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "d.jsonl",
            lines([*DOCCANO[:2], {"text": "a", "label": ["x", "y"]}]),
            r"row 3 has several labels, \['x', 'y'\]",
        ),
        ("d.jsonl", lines([{"text": "a", "label": [[0, 3, "PER"]]}] * 2), "mark parts of the row"),
        ("d.json", json.dumps([task(1, "a", ["x", "y"])]), "row 1 has several labels"),
        ("d.json", json.dumps([task(1, "a", ["x"], ["y"])]), "row 1 has several labels"),
        (
            "d.json",
            json.dumps([*BRIEF, {"text": "a", "label": {"choices": ["x", "y"]}}]),
            "row 31 has several",
        ),
        ("d.csv", 'x,label\n1.5,a\n2.5,b\n3.5,"{""choices"": [""c"", ""d""]}"\n', "several labels"),
        ("d.libsvm", "1 1:2\n1,2 1:3\n", "row 2 has several labels"),
        ("d.jsonl", lines(RECORDS)[:-9], "no valid JSON.*line 30"),
        ("d.json", "[1, 2]", "row 1: '1' is no record"),
        ("d.json", "[]", "no rows"),
        ("d.json", "[" * 100_000, "nested too deeply"),
        ("d.arff", ARFF + "1,3,2024-01-01,billing\n", "cannot be read as ARFF.*line 8"),
        ("d.dta", "size,label\n", "cannot be read as a Stata file"),
        ("d.libsvm", "size,label\n", "cannot be read as libsvm"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_table_of_single_labels_is_refused_by_name(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=cause):
        load(tmp_path / name, content)


def test_parquet_may_list_one_label_but_not_several(tmp_path):
    pd.DataFrame(DOCCANO).drop(columns="Comments").to_parquet(tmp_path / "d.parquet")
    assert labels(load(tmp_path / "d.parquet")) == LABELS
    pd.DataFrame({"x": [1.5, 2.5], "label": [[1], [1, 2]]}).to_parquet(tmp_path / "d.parquet")
    with pytest.raises(UserError, match="row 2 has several labels"):
        load(tmp_path / "d.parquet")


def write_foreign(path):
    codes = [("1", "2")[row % 3 > 0] for row in range(30)]
    if path.suffix == ".arff":
        rows = zip(SIZES, codes, LABELS, strict=True)
        path.write_text(ARFF + "".join(f"{a},{b},2024-01-1{b},{label or '?'}\n" for a, b, label in rows))
    elif path.suffix == ".dta":
        table = pd.DataFrame({"size": SIZES, "zip": pd.Categorical(codes), "label": pd.Categorical(LABELS)})
        table.to_stata(path, write_index=False)
    else:
        path.write_text(
            "".join(f"{(-1) ** row:+} 2:{size} 900000:{row % 3}\n" for row, size in enumerate(SIZES))
        )
    return path


@pytest.mark.parametrize("name", ["d.arff", "d.dta"])
def test_arff_and_stata_keep_their_kinds_and_missing_labels(tmp_path, name):
    data = load(write_foreign(tmp_path / name))
    assert labels(data) == LABELS and data.x["size"].tolist() == SIZES.tolist()
    if name == "d.arff":
        assert [column.kind for column in data.schema.table.columns] == ["number", "category", "date"]


def test_libsvm_files_agree_by_index_whichever_indices_they_use(tmp_path):
    (tmp_path / "test.svm").write_text("1 2:0.5\n-1 1:9 900000:2 900001:4\n")
    data = load(write_foreign(tmp_path / "d.libsvm"), test=tmp_path / "test.svm")
    assert data.classes == [-1, 1] and list(data.x) == ["feature_2", "feature_900000"]
    assert data.x[data.is_test].to_numpy().tolist() == [[0.5, 0], [0, 2]]


@pytest.mark.parametrize("limit", ["ROWS", "CELLS", "COLUMNS", "BYTES"])
@pytest.mark.parametrize("name", ["d.json", "d.arff", "d.dta", "d.libsvm"])
def test_the_limits_hold_for_all(tmp_path, monkeypatch, name, limit):
    path = tmp_path / name
    path.write_text(json.dumps(RECORDS)) if name == "d.json" else write_foreign(path)
    monkeypatch.setattr(limits, limit, getattr(limits, limit)._replace(most=1))
    with pytest.raises(UserError, match="past the limit of 1 "):
        load(path)


@pytest.mark.usefixtures("rough_shares", "alike_pools", "one_fold")
def test_a_folder_of_texts_is_read_as_one_of_pictures_is(tmp_path):
    for row, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        file = tmp_path / "mail" / ("test" if row < 4 else "train") / (label or "unsup") / f"note {row}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n", ("utf-8", "cp1252", "utf-16")[row % 3])
    data = load(tmp_path / "mail")
    assert dict(zip(data.x.text, labels(data), strict=True)) == dict(zip(TEXTS, LABELS, strict=True))
    assert data.is_test.sum() == 4 and data.ids[0] == "train/billing/note 10.txt"
    predicted = exporting.predict(exporting.export(tmp_path, "mail"), tmp_path / "mail/test")
    assert predicted.id[0] == "billing/note 0.txt" and len(predicted) == 4


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


@pytest.fixture
def listed(tmp_path):
    """The pixels of the pictures that d.csv lists."""
    x = samples.pictures(30)[0]
    (tmp_path / "images").mkdir()
    for row, pixels in enumerate(x):
        (tmp_path / "images" / f"{row}.png").write_bytes(png(pixels))
    table = pd.DataFrame({"file": [f"images/{row}.png" for row in range(30)], "label": LABELS})
    table.assign(patient=np.arange(30) // 2).to_csv(tmp_path / "d.csv", index=False)
    return x


@pytest.mark.parametrize("start", ["images/", "images\\", ""])
def test_a_table_of_paths_is_read_as_pictures(tmp_path, listed, start):
    data = load(tmp_path / "d.csv", (tmp_path / "d.csv").read_text().replace("images/", start), groups="auto")
    np.testing.assert_array_equal(data.x, listed)
    assert labels(data) == LABELS and data.ids[3] == f"{start}3.png" and data.groups_name == "patient"
    assert list(load(tmp_path / "d.csv", ignore=["file"]).x) == ["patient"]


@pytest.mark.usefixtures("rough_shares", "alike_pools", "one_fold")
def test_listed_pictures_are_inputs_like_any_other(tmp_path, listed):
    settings = {"a": samples.task("d.csv", model="logistic", M=0, trials=1)}
    model = exporting.export(tmp_path, "d.csv", model="logistic")
    by_table, by_folder = (exporting.predict(model, tmp_path / name) for name in ("d.csv", "images"))
    assert sorted(by_table.confidence) == pytest.approx(sorted(by_folder.confidence))
    in_process.run(tmp_path, settings)
    (tmp_path / "images/3.png").write_bytes(png(255 - listed[3]))
    assert in_process.plan(tmp_path, settings).pending["a"]["train"]
    (tmp_path / "images/3.png").unlink()
    with pytest.raises(UserError, match=r"line 5, column 'file': there is no picture 'images/3.png'"):
        in_process.plan(tmp_path, settings)


def test_hugging_faces_parquet_has_its_pictures_and_the_names_of_its_classes(tmp_path):
    x = samples.pictures(30)[0]
    codes = [{"billing": 1, "shipping": 0, None: -1}[label] for label in LABELS]
    table = pa.table({"image": [{"bytes": png(pixels), "path": None} for pixels in x], "label": codes})
    info = {"info": {"features": {"image": {"_type": "Image"}, "label": {"names": ["shipping", "billing"]}}}}
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(info)}), tmp_path / "d.parquet")
    data = load(tmp_path / "d.parquet")
    np.testing.assert_array_equal(data.x, x)
    assert labels(data) == LABELS and data.files[0] == png(x[0])


def test_pictures_are_whatever_pillow_opens_without_another_program(tmp_path):
    for row, ending in enumerate(["tga", "pcx", "ico", "avif", "jp2", "eps"]):
        (tmp_path / "ab"[row % 2]).mkdir(exist_ok=True)
        Image.new("RGB", (16, 16), (40 * row, 0, 0)).save(tmp_path / "ab"[row % 2] / f"{row}.{ending}")
    data = load(tmp_path)
    assert len(data.x) == 5 and "'.eps'" in data.warnings[0]
