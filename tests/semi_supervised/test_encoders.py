"""Text and photos, through tiny encoders with random weights."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import exporting
import in_process
import joblib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tiny_encoders import SMALL, edit, picture_encoder, text_encoder, with_modules

from selftrain.core.errors import UserError
from selftrain.pipeline.config.parser import parse_config
from selftrain.pipeline.jobs import job
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.plan.jobs import job_table
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import cluster_site
from selftrain.semi_supervised.encoders import network
from selftrain.semi_supervised.encoders.lookup import find_encoder
from selftrain.tasks.classification import preparation

pytestmark = pytest.mark.usefixtures("rough_shares", "alike_pools")
TEXT = {"task": "classification", "dataset": "t.csv", "encoder": "words", "trials": 2}


@pytest.fixture
def embedded(monkeypatch):
    """What has reached an encoder."""
    seen, embed = [], network.embed
    monkeypatch.setattr(
        network, "embed", lambda folder, items, *rest: seen.extend(items) or embed(folder, items, *rest)
    )
    return seen


def reviews(folder, labels=40):
    kinds = np.array(["dull", "great"] * 40)
    table = pd.DataFrame(
        {
            "text": [f"a {kind} {kind} {kind} film {n}" for n, kind in enumerate(kinds)],
            "stars": 3.0 + np.arange(80) % 3,
        }
    )
    table.assign(label=np.where(np.arange(80) < labels, kinds, "")).to_csv(folder / "t.csv", index=False)
    return kinds


def predicted(folder, data):
    in_process.command(folder, "predict", "model", data, "--out", "out.csv")
    return pd.read_csv(io.StringIO((folder / "out.csv").read_text()))


def test_text_is_embedded_once_and_the_export_takes_it_raw(tmp_path, embedded):
    text_encoder(tmp_path / "words")
    kinds = reviews(tmp_path)
    assert in_process.cube(tmp_path, TEXT).accuracy.min() > 0.85 and len(embedded) == 80
    reviews(tmp_path, labels=44)
    in_process.run(tmp_path, {"a": TEXT}, seed=1)
    in_process.command(tmp_path, "export", "a", "model")
    assert len(embedded) == 80
    table = predicted(tmp_path, "t.csv")
    bare = joblib.load(tmp_path / "model/model.joblib").predict_proba(pd.read_csv(tmp_path / "t.csv"))
    assert (table.label == kinds).mean() > 0.9 and table.iloc[:, 3:-1].to_numpy() == pytest.approx(
        bare, abs=1e-3
    )

    text_encoder(tmp_path / "words", seed=1)
    assert in_process.plan(tmp_path, {"a": TEXT}, seed=1).totals["generate"] == 2
    with pytest.raises(UserError, match="has changed since the export"):
        predicted(tmp_path, "t.csv")


def test_recomputing_generate_embeds_again(tmp_path, embedded):
    text_encoder(tmp_path / "words")
    with_modules(tmp_path / "words")
    reviews(tmp_path)
    cube = in_process.cube(tmp_path, TEXT | {"M": 0})
    (kept,) = (tmp_path / "results/store/embeddings").iterdir()
    assert kept.name.startswith(cube.encoder) and cube.encoder_source == "words"
    (other := kept.with_name("another-encoder")).mkdir()
    for stage, total in (("train", 80), ("generate", 160)):
        plan = in_process.plan(tmp_path, {"a": TEXT | {"M": 0}}, recompute=stage)
        launch = Launch(replace(plan, site=replace(plan.site, warm=False)))
        launch.open(launch.jobs)
        job.run(launch.work / f"{stage}-0.done")
        launch.close()
        assert len(embedded) == total and other.exists()


@pytest.mark.parametrize(("device", "seconds", "gpu"), [("cuda", 0, 1), ("auto", 10, 1), ("auto", 0.001, 0)])
def test_on_a_cluster_the_job_that_embeds_gets_a_gpu_if_that_helps(
    tmp_path, monkeypatch, device, seconds, gpu
):
    text_encoder(tmp_path / "words")
    reviews(tmp_path)
    monkeypatch.setattr(
        preparation, "find_encoder", lambda *given: find_encoder(*given) | {"seconds": seconds}
    )
    config = parse_config({"experiments": {"a": TEXT}}, source="config.yaml", folder=tmp_path)
    jobs = job_table(make_plan(config, tmp_path / "results", cluster_site(device, 100, 8)))
    assert (jobs["generate-0"].gpu, jobs["train-0"].gpu) == (gpu, False)


def test_the_bare_model_sees_pictures_as_predict_does(tmp_path):
    import transformers

    config = transformers.ViTConfig(image_size=16, patch_size=8, initializer_range=0.3, **SMALL)
    picture_encoder(tmp_path / "eyes", transformers.ViTModel(config))
    random = np.random.default_rng(0)
    for number in range(18):
        path = tmp_path / "photos" / "ab"[number % 2] / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        if number % 3:
            Image.fromarray(random.integers(0, 255, (16, 16, 4), np.uint8)).save(path)
        else:
            Image.fromarray(random.integers(0, 4096, (16, 16), np.uint16)).save(path)
    model = exporting.export(tmp_path, "photos", encoder="eyes", model="logistic", N=6)
    table, bare = exporting.predict(model, tmp_path / "photos"), joblib.load(model / "model.joblib")
    paths = [tmp_path / "photos" / name for name in table["id"]]
    images = [Image.open(path).copy() for path in paths]
    for rows in (paths, images, [*map(np.asarray, images)]):
        assert bare.predict_proba(rows) == pytest.approx(table.iloc[:, 3:-1].to_numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "data"), [("text", "reviews.csv"), ("pictures", "photos"), ("arrays", "arrays.npz")]
)
def test_a_format_2_export_predicts_what_it_did(tmp_path, name, data):
    shutil.unpack_archive(Path(__file__).parents[1] / "fixtures/format-2/encoder-exports.zip", tmp_path)
    schema = tmp_path / name / "schema.json"
    encoder = json.loads(schema.read_text())["encoder"]
    edit(schema, encoder=encoder | {"name": str(tmp_path / Path(encoder["name"]).name)})
    released, table = (
        pd.read_csv(tmp_path / f"{name}.csv"),
        exporting.predict(tmp_path / name, tmp_path / data),
    )
    chances = [column for column in released if column.startswith("p_")]
    assert table[chances].to_numpy() == pytest.approx(released[chances].to_numpy(), abs=1e-4)


def test_photos_reach_the_encoder_at_their_own_size(tmp_path, embedded):
    import transformers

    picture_encoder(
        tmp_path / "eyes", transformers.ViTModel(transformers.ViTConfig(image_size=96, **SMALL)), 96
    )
    for number in range(24):
        colour = ("red", "blue")[number % 2]
        (tmp_path / "photos" / colour).mkdir(parents=True, exist_ok=True)
        shade = (250 - number, 0, 0) if colour == "red" else (0, 0, 250 - number)
        Image.new("RGB", (200 + number, 150), shade).save(tmp_path / "photos" / colour / f"{number}.png")
    assert "# encoder: facebook" in (
        in_process.command(tmp_path, "init", "--data", "photos") and (tmp_path / "config.yaml").read_text()
    )
    settings = TEXT | {"dataset": "photos", "encoder": "eyes", "N": 6}
    assert in_process.cube(tmp_path, settings).accuracy.min() == 1
    assert sorted(image.size for image in embedded) == [(200 + number, 150) for number in range(24)]
    in_process.command(tmp_path, "export", "a", "model")
    table = predicted(tmp_path, "photos")
    assert (table.label == table.id.str.split("/").str[0]).all()
    assert joblib.load(tmp_path / "model/model.joblib").predict([tmp_path / "photos/red/0.png"]).tolist() == [
        "red"
    ]
    reviews(tmp_path)
    for encoder, cause in {"eyes": "takes images", "./absent": "no folder", "photos": "config.json"}.items():
        with pytest.raises(UserError, match=f"encoder = {encoder}.*{cause}"):
            in_process.plan(tmp_path, {"a": TEXT | {"encoder": encoder}})


def test_without_an_encoder_prose_is_a_feature_under_every_algorithm(tmp_path):
    reviews(tmp_path)
    plain = TEXT | {"encoder": None, "trials": 1}
    assert in_process.cube(tmp_path, plain).accuracy.item() == 1
    assert in_process.cube(tmp_path, plain | {"algorithm": "auto"}).accuracy.item() == 1
    in_process.command(tmp_path, "export", "a", "model", "--at", "M=40")
    assert predicted(tmp_path, "t.csv").label.tolist() == ["dull", "great"] * 40
