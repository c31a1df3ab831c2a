"""`selftrain predict`, the export's own predictions and the bare model must agree."""

import ast
import json
import pickle
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from exporting import as_text, assert_bare_model_agrees, export, predict
from in_process import command
from PIL import Image
from samples import FAST, blobs, pets, pictures, write_pets
from scipy import sparse
from sklearn.base import clone

from selftrain.core.errors import UserError
from selftrain.tasks.classification.exports import portable

pytestmark = pytest.mark.usefixtures("rough_shares", "alike_pools", "one_fold")

FIXTURES = Path(__file__).parents[3] / "fixtures"
FILES = FIXTURES / "files"


def assert_repeats_the_exports_predictions(model, predicted):
    stored = as_text(model / "predictions.csv")
    again = predicted.set_index(predicted["id"].astype(str)).loc[stored["id"]]
    assert len(stored) and again["label"].tolist() == stored["label"].tolist()
    np.testing.assert_allclose(again["confidence"], stored["confidence"].astype(float), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("deps.csv", {}),
        ("unknown.csv", {"sep": ";"}),
        ("space_missing.csv", {}),
        ("wage.csv", {}),
        ("yes_none.csv", {}),
        ("yes_blank.csv", {}),
        ("born.csv", {}),
        ("zeros.csv", {}),
        ("pd_index2.csv", {}),
        ("noheader.data", {"header": None}),
        ("r_table.txt", {"sep": " "}),
    ],
)
def test_all_three_agree_on_the_training_file(tmp_path, name, options):
    model = export(tmp_path, FILES / name)
    predicted = predict(model, FILES / name)
    assert_repeats_the_exports_predictions(model, predicted)
    assert_bare_model_agrees(model, pd.read_csv(FILES / name, **options), predicted)


@pytest.mark.parametrize("rows", [1, 2, 9])
def test_a_few_rows_without_a_header_or_a_label_all_get_predictions(tmp_path, rows):
    table = pets()[["coat", "litters", "height", "label"]]
    table.loc[0, "litters"] = "none"
    table.to_csv(tmp_path / "data.csv", index=False, header=False)
    model = export(tmp_path, header=False)
    table.iloc[:rows, :3].to_csv(tmp_path / "new.csv", index=False, header=False)
    whole = predict(model, tmp_path / "data.csv")
    pd.testing.assert_frame_equal(predict(model, tmp_path / "new.csv"), whole[:rows], atol=1e-6)


def test_headers_that_pandas_shifts_are_put_right(tmp_path):
    model = export(tmp_path, FILES / "savetxt.txt", N=9)
    frame = pd.read_csv(FILES / "savetxt.txt", sep=" ")
    assert_bare_model_agrees(model, frame, predict(model, FILES / "savetxt.txt"))
    head, rows = pets().drop(columns="tag").to_csv(index=False).split("\n", 1)
    (tmp_path / "data.csv").write_text(head + "\n" + rows.replace("\n", ",\n"))
    model = export(tmp_path)
    assert_bare_model_agrees(model, pd.read_csv(tmp_path / "data.csv"), predict(model, tmp_path / "data.csv"))


def test_categories_that_pandas_reads_as_floats_are_known(tmp_path):
    model = export(tmp_path, FILES / "deps.csv")
    predicted = predict(model, FILES / "deps_new.csv")
    assert Counter(predicted["label"]) == {"Y": 16, "N": 25}
    assert_bare_model_agrees(model, pd.read_csv(FILES / "deps_new.csv"), predicted)


def test_the_bare_model_takes_cleaned_input(tmp_path):
    days = np.arange(240) % 60 + 19_000
    raw = pets().assign(seen=pd.to_datetime(days, unit="D").strftime("%d.%m.%Y"), phone=["yes", "none"] * 120)
    raw.to_csv(tmp_path / "data.csv", index=False, sep=";", decimal=",")
    model = export(tmp_path)
    predicted = predict(model, tmp_path / "data.csv")
    clean = raw.assign(seen=days, barks=raw.barks == "yes", phone=[1, np.nan] * 120)
    for frame in (
        clean,
        clean.assign(seen=pd.to_datetime(days, unit="D")).convert_dtypes(),
        clean.astype(object),
    ):
        assert_bare_model_agrees(model, frame, predicted)


@pytest.mark.parametrize(
    ("cells", "settings", "is_lost"),
    [
        (["None", "Brick", "Stone"], {}, False),
        (["None", "Brick", ""], {}, True),
        (["None", "?", ""], {}, True),
        (["1", "2", "3"], {"types": {"odd": "text"}}, False),
        (["NA", "EU", "AS"], {"types": {"odd": "category"}}, False),
        (["1.1", "1.10", "2"], {"types": {"odd": "category"}}, True),
        (["1.000", "2.500", "30"], {"decimal": ","}, True),
    ],
)
def test_the_bare_model_names_a_column_only_if_pandas_has_lost_what_it_held(
    tmp_path, cells, settings, is_lost
):
    path = tmp_path / "data.csv"
    pets()[["tag", "litters", "label"]].assign(odd=cells * 80).to_csv(path, index=False)
    model = export(tmp_path, **settings)
    predicted = predict(model, path)
    assert_repeats_the_exports_predictions(model, predicted)
    assert_bare_model_agrees(model, as_text(path), predicted)
    if is_lost:
        with pytest.raises(ValueError, match="'odd'"):
            assert_bare_model_agrees(model, pd.read_csv(path), predicted)
    else:
        assert_bare_model_agrees(model, pd.read_csv(path), predicted)


def test_unknown_categories_are_counted_and_faults_are_named(tmp_path):
    table, new = write_pets(tmp_path), tmp_path / "new.csv"
    model = export(tmp_path)
    table.loc[:6, "coat"] = "wiry"
    table.to_csv(new, index=False)
    predicted = predict(model, new)
    assert "'coat' has an unknown category in 7 of 240 rows: 'wiry' (7)" in predicted.attrs["warnings"]
    with pytest.warns(UserWarning, match="in 7 of 240 rows"):
        assert_bare_model_agrees(model, table, predicted)
    for frame, message in [
        (table.drop(columns="height"), "'height'"),
        (table.assign(height="tall"), "'height'.*'tall'"),
    ]:
        frame.to_csv(new, index=False)
        with pytest.raises(UserError, match=message):
            predict(model, new)
        with pytest.raises(ValueError, match=message):
            joblib.load(model / "model.joblib").predict(frame)


def test_each_row_alone_is_read_by_the_training_files_conventions(tmp_path):
    rows = [
        f"{day:02}/03/2024;{day},{day}00;{day}.000;{'ая'[day % 2] * 3};{['', 'x', 'y'][day % 3]}"
        for day in range(1, 29)
    ]
    (tmp_path / "data.csv").write_text(
        "\n".join(["day;a;b;c;label", *rows, "28/03/2024;0,5;1;яяя;"]), "cp1251"
    )
    model = export(tmp_path, encoding="cp1251")
    whole = predict(model, tmp_path / "data.csv")
    for row, encoding in ((1, "cp1251"), (4, "utf-8")):
        (tmp_path / "one.csv").write_text(f"day;a;b;c;label\n{rows[row]}\n", encoding)
        one = predict(model, tmp_path / "one.csv")
        assert (one["p_x"][0], one.attrs["warnings"]) == (pytest.approx(whole["p_x"][row], abs=1e-6), "")


def test_free_text_is_a_feature_if_types_says_so(tmp_path):
    words = np.random.default_rng(0).choice(["a", "b", "c", "d", "e", "f"], (120, 5))
    texts = [f"{' '.join(row)} {['lunch', 'prize'][i % 2]}" for i, row in enumerate(words)]
    frame = pd.DataFrame({"message": [*texts[:-1], None], "label": ["ham", "spam"] * 20 + [None] * 80})
    frame.to_csv(tmp_path / "data.csv")
    model = export(tmp_path, types={"message": "text"}, M=80)
    predicted = predict(model, tmp_path / "data.csv")
    assert predicted["label"][:118].tolist() == ["ham", "spam"] * 59
    assert_bare_model_agrees(model, frame, predicted)


@pytest.mark.parametrize("model", [{"model": "logistic"}, {"model": "cnn", "model_options": FAST}], ids=str)
def test_images_are_read_at_the_training_datas_size_and_depth(tmp_path, model):
    x, y = pictures(24)
    for row, pixels in enumerate(x[..., 0].astype(np.uint16) * 16):
        path = tmp_path / "photos" / (["dark", "light"][y[row]] if row < 12 else "unlabeled") / f"{row}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels if row < 12 else pixels.repeat(2, 0)).save(path)
    out = export(tmp_path, "photos", **model)
    whole = predict(out, tmp_path / "photos")
    assert_repeats_the_exports_predictions(out, whole)
    assert predict(out, tmp_path / "photos/dark/0.png")["p_dark"][0] == pytest.approx(
        whole["p_dark"][0], abs=1e-5
    )
    with pytest.raises(UserError, match="trained on images"):
        predict(out, FILES / "deps.csv")


def test_arrays_dense_or_sparse(tmp_path):
    x, y = blobs(60)
    np.savez(tmp_path / "data.npz", x=x, y=np.where(np.arange(60) < 30, y, -1))
    model = export(tmp_path, "data.npz", minus_one="unlabeled")
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_matrix(x))
    for name in ("data.npz", "sparse.npz"):
        assert_repeats_the_exports_predictions(model, predict(model, tmp_path / name))
    np.save(tmp_path / "narrow.npy", x[:, 1:])
    with pytest.raises(UserError, match="rows of 9 numbers, but the training data holds rows of 10"):
        predict(model, tmp_path / "narrow.npy")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", ["format-1", "format-2"])
@pytest.mark.parametrize(
    ("name", "data"), [("table", "pets.csv"), ("images", "photos"), ("vectors", "pool.npy")]
)
def test_exports_of_every_format_give_what_they_gave_when_they_were_made(tmp_path, version, name, data):
    shutil.unpack_archive(FIXTURES / "exports.zip", tmp_path)
    model = tmp_path / version / name
    assert_repeats_the_exports_predictions(model, predict(model, tmp_path / data))


def test_the_command_prints_or_writes_a_probability_for_each_class(tmp_path):
    table = write_pets(tmp_path)
    model = export(tmp_path)
    printed = command(tmp_path, "predict", "model", "data.csv")
    assert list(as_text(printed)) == ["id", "label", "confidence", "p_cat", "p_dog", "unusual"]
    assert as_text(printed)["id"].tolist() == table["tag"].tolist()
    shutil.copy(model / "model.joblib", tmp_path / "alone.joblib")
    command(tmp_path, "predict", "alone.joblib", "data.csv", "--out", "new/labels.csv")
    pd.testing.assert_frame_equal(as_text(tmp_path / "new/labels.csv"), as_text(printed).assign(unusual=""))

    record = json.loads((model / "schema.json").read_text())
    (model / "schema.json").write_text(json.dumps(record | {"format": 4}))
    (tmp_path / "alone.joblib").write_bytes(b"cut")
    for words, message in [
        (("model", "data.csv", "--out", "data.csv"), "overwrite the data"),
        (("new", "data.csv"), "is no export"),
        (("alone.joblib", "data.csv"), "damaged"),
        (("model", "data.csv"), "Upgrade selftrain"),
    ]:
        with pytest.raises(UserError, match=message):
            command(tmp_path, "predict", *words)


@pytest.mark.parametrize(
    ("prefix", "classes", "altered"), [("-", ["-1", "+1"], 0), ("-Mx", ["-ve", "+ve"], 240)]
)
def test_predictions_join_back_to_the_data(tmp_path, prefix, classes, altered):
    table = pets().assign(
        tag=lambda t: prefix + t.tag.str[1:],
        label=lambda t: t.label.map({"cat": classes[0], "dog": classes[1]}),
    )
    table.to_csv(tmp_path / "data.csv", index=False)
    model = export(tmp_path, id="tag")
    exact = pd.read_parquet(model / "predictions.parquet") if altered else as_text(model / "predictions.csv")
    assert exact["id"].tolist() == table["tag"][table["label"].isna()].tolist()
    assert set(exact["label"]) == set(classes)
    table.to_parquet(tmp_path / "new.parquet")
    said = command(tmp_path, "predict", "model", "new.parquet", "--out", "new.csv")
    assert ("new.exact.parquet is an exact copy" in said) == bool(altered)
    assert list(pd.read_parquet(tmp_path / "new.parquet")) == list(table)
    assert (model / "predictions.csv").read_text().count("'") == altered
    assert (
        "apostrophe keeps spreadsheets from taking 240 cells" in (model / "README.md").read_text()
    ) == bool(altered)


def test_a_model_needs_neither_this_package_nor_arrow_and_can_be_saved_again(tmp_path):
    table = pets().assign(
        seen=[f"{day % 28 + 1}/3/24" for day in range(240)], price=[f"${n:,}" for n in range(900, 1620, 3)]
    )
    table.to_csv(tmp_path / "data.csv", index=False)
    model = export(tmp_path, model="sklearn.naive_bayes:GaussianNB")
    script = (
        "import sys; sys.modules.update(selftrain=None, pyarrow=None)\n"
        "import pandas as pd; del sys.modules['pyarrow']; import joblib\n"
        "joblib.dump(joblib.load('model/model.joblib'), 'again.joblib')\n"
        "print(*joblib.load('again.joblib').predict(pd.read_csv('data.csv')))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == predict(model, tmp_path / "data.csv")["label"].tolist(), done.stderr
    labeled = table.dropna(subset="label")
    refitted = clone(pickle.loads((model / "model.joblib").read_bytes())).fit(labeled, labeled["label"])
    assert refitted.score(labeled, labeled["label"]) > 0.8


def test_the_modules_that_a_model_carries_share_no_name():
    tree = ast.parse("\n".join(portable.statements("selftrain.io.columns.frames", set())))
    names = [node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = (target for node in tree.body if isinstance(node, ast.Assign) for target in node.targets)
    names += [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]
    assert len(names) == len(set(names)) > 20


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_only_predictions_are_replaced_unless_forced(tmp_path, name):
    table = write_pets(tmp_path)
    export(tmp_path, id="tag")
    path, is_csv = tmp_path / name, name.endswith(".csv")

    def write(frame):
        frame.to_csv(path, index=False) if is_csv else frame.to_parquet(path)

    def predict_into(*options):
        command(tmp_path, "predict", "model", "data.csv", "--out", name, *options)
        return pd.read_csv(path) if is_csv else pd.read_parquet(path)

    predicted = predict_into()
    assert predict_into().equals(predicted)
    corrected = predicted.assign(label=predicted.label.mask(predicted.index == 3, "ferret"))
    for work in (table, corrected, predicted.assign(checked="yes")):
        write(work)
        before = path.read_bytes()
        with pytest.raises(UserError, match="--force"):
            predict_into()
        assert path.read_bytes() == before
    assert predict_into("--force").equals(predicted)
