"""Text and photos, through tiny encoders with random weights."""

import io

import in_process
import joblib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from selftrain.core.errors import UserError
from selftrain.tasks.classification.encoders import network

WORDS = ["a", "very", "dull", "great", "film", *map(str, range(80))]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {"task": "classification", "dataset": "t.csv", "encoder": "words", "trials": 2}


def text_encoder(folder, seed=0):
    import torch
    import transformers

    torch.manual_seed(seed)
    vocabulary = {word: place for place, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])}
    transformers.BertTokenizer(vocabulary).save_pretrained(folder)
    transformers.BertModel(
        transformers.BertConfig(vocab_size=100, intermediate_size=16, **SMALL)
    ).save_pretrained(folder)
    network._loaded.cache_clear()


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
    assert (table.label == kinds).mean() > 0.9 and table.iloc[:, 3:].to_numpy() == pytest.approx(
        bare, abs=1e-3
    )

    text_encoder(tmp_path / "words", seed=1)
    assert in_process.plan(tmp_path, {"a": TEXT}, seed=1).totals["generate"] == 2
    with pytest.raises(UserError, match="has changed since the export"):
        predicted(tmp_path, "t.csv")


def test_padding_changes_no_vector(tmp_path):
    text_encoder(tmp_path)
    together, alone = (
        network.embed(tmp_path, ["a film", "a very very dull film"]),
        network.embed(tmp_path, ["a film"]),
    )
    assert together[0] == pytest.approx(alone[0], abs=1e-5) and np.linalg.norm(alone) == pytest.approx(1)


def test_photos_reach_the_encoder_at_their_own_size(tmp_path, embedded):
    import transformers

    transformers.ViTModel(
        transformers.ViTConfig(image_size=96, intermediate_size=16, **SMALL)
    ).save_pretrained(tmp_path / "eyes")
    (tmp_path / "eyes/preprocessor_config.json").write_text(
        '{"image_processor_type": "ViTImageProcessor", "size": 96}'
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


def test_without_an_encoder_prose_is_a_feature_only_under_auto(tmp_path):
    reviews(tmp_path)
    plain = TEXT | {"encoder": None, "trials": 1}
    assert "text that hardly repeats" in " ".join(in_process.plan(tmp_path, {"a": plain}).notices())
    assert in_process.cube(tmp_path, plain | {"algorithm": "auto"}).accuracy.item() == 1
    in_process.command(tmp_path, "export", "a", "model", "--at", "M=40")
    assert predicted(tmp_path, "t.csv").label.tolist() == ["dull", "great"] * 40
