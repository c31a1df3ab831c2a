"""Encoders with random weights, saved as their publishers would save them."""

import json

WORDS = ["a", "very", "dull", "great", "film", *map(str, range(80))]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def text_encoder(folder, seed=0, window=64):
    import torch
    import transformers

    torch.manual_seed(seed)
    vocabulary = {word: place for place, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS])}
    transformers.BertTokenizer(vocabulary).save_pretrained(folder)
    config = transformers.BertConfig(vocab_size=100, max_position_embeddings=window, **SMALL)
    model = transformers.BertModel(config).eval()
    model.save_pretrained(folder)
    return model


def with_modules(folder, pooling=None):
    """Add a pooling and a dense layer, as sentence-transformers lists them. Returns the layer."""
    import torch
    from safetensors.torch import save_file

    steps = {"": "Transformer", "1_Pooling": "Pooling", "2_Dense": "Dense", "3_Normalize": "Normalize"}
    modules = [
        {"name": kind, "path": path, "type": f"sentence_transformers.models.{kind}"}
        for path, kind in steps.items()
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    edit(folder / "1_Pooling/config.json", word_embedding_dimension=16, **pooling or {})
    edit(folder / "2_Dense/config.json", in_features=16, out_features=6, activation_function="torch.nn.Tanh")
    layer = torch.nn.Linear(16, 6).requires_grad_(False)
    save_file(layer.state_dict(prefix="linear."), folder / "2_Dense/model.safetensors")
    return layer


def picture_encoder(folder, model, side=16):
    model.eval().save_pretrained(folder)
    size = {"height": side, "width": side}
    edit(folder / "preprocessor_config.json", image_processor_type="ViTImageProcessor", size=size)
    return model


def edit(path, **settings):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
