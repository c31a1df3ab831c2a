"""Encoders give the vectors that their publishers mean, and those that cannot are refused."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_encoders import SMALL, edit, picture_encoder, text_encoder, with_modules

from selftrain.core.errors import UserError
from selftrain.core.files import file_digest
from selftrain.semi_supervised.encoders.lookup import find_encoder
from selftrain.semi_supervised.encoders.network import embed
from selftrain.semi_supervised.encoders.sentences import SentenceEncoder


def unit(vector):
    vector = np.ravel(vector.detach())
    return vector / np.linalg.norm(vector)


def drop_tensors(folder, prefix):
    from safetensors.torch import load_file, save_file

    tensors = load_file(folder / "model.safetensors")
    kept = {name: tensor.clone() for name, tensor in tensors.items() if not name.startswith(prefix)}
    assert len(kept) < len(tensors)
    save_file(kept, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("pooling", "pooled"),
    [
        ({"pooling_mode_mean_tokens": True}, lambda states: states.mean(0)),
        ({"pooling_mode": "cls"}, lambda states: states[0]),
        ({"pooling_mode_max_tokens": True}, lambda states: states.amax(0)),
        ({"pooling_mode_lasttoken": True}, lambda states: states[-1]),
    ],
)
def test_the_prompt_the_pooling_and_the_dense_layer_are_obeyed_whatever_the_padding(
    tmp_path, pooling, pooled
):
    import torch

    model, layer = text_encoder(tmp_path), with_modules(tmp_path, pooling)
    edit(tmp_path / "config_sentence_transformers.json", prompts={"p": "very "}, default_prompt_name="p")
    drop_tensors(tmp_path, "pooler.")  # which no vector depends on
    states = model(torch.tensor([[2, 5, 4, 8, 3]])).last_hidden_state[0]  # [CLS] very a film [SEP]
    vectors = embed(tmp_path, ["a film", "a very very dull film"])
    assert vectors[0] == pytest.approx(unit(layer(pooled(states)).tanh()), abs=1e-5)


def test_a_long_text_is_the_mean_of_pieces_that_fit(tmp_path):
    text_encoder(tmp_path, window=12)
    first, second = " ".join(map(str, range(10, 18))), " ".join(map(str, range(20, 28)))
    whole, *halves = embed(tmp_path, [f"{first} {second}", first, second])
    assert whole == pytest.approx(sum(halves) / np.linalg.norm(sum(halves)), abs=1e-5)


@pytest.mark.parametrize("text", ["a 1 " * 40 + "great film " * 9, "電影很好" * 20, "!" * 50 + " " * 200])
def test_no_piece_is_cut_short_and_no_character_is_lost(tmp_path, text):
    text_encoder(tmp_path, window=12)
    edit(tmp_path / "config_sentence_transformers.json", prompts={"p": "a a a "}, default_prompt_name="p")
    with_modules(tmp_path)
    encoder = SentenceEncoder(tmp_path)
    pieces = [piece for piece, _ in encoder._pieces(text)]
    assert max(len(encoder.model.tokenizer(f"a a a {piece}").input_ids) for piece in pieces) <= 12
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")


def test_the_window_allows_for_the_positions_that_roberta_keeps_aside(tmp_path):
    import transformers

    text_encoder(tmp_path)
    config = transformers.RobertaConfig(vocab_size=100, max_position_embeddings=14, **SMALL)
    transformers.RobertaModel(config).save_pretrained(tmp_path)
    assert not np.allclose(*embed(tmp_path, ["a " * 23 + "dull", "a " * 23 + "great"]))


def picture_models():
    import transformers as t

    patches = SMALL | {"image_size": 16, "patch_size": 8}
    clip = t.CLIPConfig(text_config=SMALL | {"vocab_size": 50}, vision_config=patches, projection_dim=6)
    swin = t.SwinConfig(image_size=16, embed_dim=8, depths=[1], num_heads=[1], window_size=2)
    resnet = t.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], layer_type="basic")

    def pooler(model, pixels):
        return model(pixels).pooler_output

    return {
        "vit": (t.ViTModel(t.ViTConfig(**patches)), pooler),
        "vit without a pooler": (
            t.ViTForImageClassification(t.ViTConfig(**patches)),
            lambda model, pixels: model.vit(pixels).last_hidden_state[:, 0],
        ),
        "dinov2": (t.Dinov2Model(t.Dinov2Config(**patches)), pooler),
        "swin": (t.SwinModel(swin), pooler),
        "resnet": (t.ResNetModel(resnet), pooler),
        "clip": (
            t.CLIPModel(clip),
            lambda model, pixels: model.visual_projection(pooler(model.vision_model, pixels)),
        ),
        "half of clip": (
            t.CLIPVisionModelWithProjection(t.CLIPVisionConfig(**patches, projection_dim=6)),
            lambda model, pixels: model(pixels).image_embeds,
        ),
    }


def test_picture_models_give_their_pooled_output(tmp_path):
    import torch

    pixels = np.random.default_rng(0).integers(0, 255, (16, 16, 3), np.uint8)
    scaled = torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None]
    for name, (model, meant) in picture_models().items():
        picture_encoder(tmp_path / name, model)
        (vector,) = embed(tmp_path / name, [Image.fromarray(pixels)])
        assert vector == pytest.approx(unit(meant(model, scaled)), abs=1e-4), name
        assert find_encoder(name, tmp_path, file_digest)["takes"] == "images"
    drop_tensors(tmp_path / "swin", "layernorm.")
    with pytest.raises(UserError, match="lack 2 of the model's tensors, such as layernorm"):
        embed(tmp_path / "swin", [Image.fromarray(pixels)])


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    text_encoder(folder)
    with_modules(folder)
    (folder / "data_config.json").write_text("[]")  # as all-MiniLM has
    return folder


@pytest.fixture
def folder(published, tmp_path):
    return shutil.copytree(published, tmp_path / "words")


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("config.json", {"auto_map": {"AutoModel": "theirs.Model"}}, "publisher's code"),
        ("tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["theirs.T", None]}}, "publisher's code"),
        ("sentence_bert_config.json", {"model_args": {"allow_all_kernels": True}}, "publisher's code"),
        ("2_Dense/config.json", {"activation_function": "theirs.Model"}, "publisher's code"),
        ("modules.json", '[{"path": "", "type": "theirs.Transformer"}]', "publisher's code"),
        ("modules.json", '[{"path": "", "type": "sentence_transformers.models.Router"}]', "names Router"),
        ("modules.json", '[{"path": "..", "type": "sentence_transformers.models.Dense"}]', "files besides"),
        ("config.json", {"transformers_weights": "adapter_model.bin"}, "files besides"),
        ("adapter_config.json", {"base_model_name_or_path": "other/model"}, "files besides"),
        ("model.safetensors", None, "weights model.safetensors are missing"),
        ("2_Dense/model.safetensors", None, "weights 2_Dense/model.safetensors are missing"),
        ("model.safetensors", "version https://git-lfs", "weights model.safetensors are damaged"),
        ("tokenizer.json", None, "no tokenizer"),
        ("1_Pooling/config.json", None, "no 1_Pooling/config.json"),
        ("modules.json", None, "not the modules.json"),
        ("config.json", "{", "config.json is damaged"),
    ],
)
def test_a_model_that_is_not_whole_or_not_safe_is_refused_unloaded(folder, file, content, cause):
    for place in (folder, folder / "2_Dense"):
        (place / "pytorch_model.bin").write_text("no pickle")
    if content is None:
        (folder / file).unlink()
    elif isinstance(content, dict):
        edit(folder / file, **content)
    else:
        (folder / file).write_text(content)
    with pytest.raises(UserError, match=f"encoder = words: .*{cause}"):
        find_encoder("words", folder.parent, file_digest)
    with pytest.raises(UserError, match=cause):
        embed(folder, ["a film"])


def test_shards_must_all_be_there_and_be_safetensors(folder):
    (folder / "model.safetensors").rename(folder / "model-1.safetensors")
    index = folder / "model.safetensors.index.json"
    for second, cause in {"model-2.safetensors": "are missing", "pytorch_model.bin": "files besides"}.items():
        edit(index, weight_map={"a": "model-1.safetensors", "b": second})
        with pytest.raises(UserError, match=cause):
            find_encoder("words", folder.parent, file_digest)


def test_missing_tensors_and_an_empty_tokenizer_are_refused_on_loading(folder):
    import transformers

    assert embed(folder, ["a film"]).shape == (1, 6)
    transformers.BertTokenizer().save_pretrained(folder)
    with pytest.raises(UserError, match="knows no words"):
        embed(folder, ["a film"])
    drop_tensors(folder, "encoder.layer.0.output.dense.")
    with pytest.raises(UserError, match="lack 2 of the model's tensors"):
        embed(folder, ["a film"])


def test_the_digest_follows_every_file_that_decides_the_vectors_and_no_other(folder):
    def digest():
        return find_encoder("words", folder.parent, file_digest)["digest"]

    digests = [digest()]
    (folder / "README.md").write_text("A model.")
    edit(folder / "checkpoint-1/config.json", step=1)
    assert digest() == digests[0]
    with_modules(folder)  # other dense weights
    digests.append(digest())
    for file in ("1_Pooling/config.json", "config_sentence_transformers.json", "chat_template.jinja"):
        edit(folder / file, edited=True)
        digests.append(digest())
    assert len(set(digests)) == 5


def test_a_missing_package_is_named(monkeypatch):
    monkeypatch.setattr("selftrain.semi_supervised.encoders.lookup.find_spec", lambda name: None)
    with pytest.raises(UserError, match="pip install 'sentence-transformers"):
        find_encoder("words", Path(), file_digest)
