"""What an encoder's folder holds, and whether that is whole and safe to load. No model is loaded here."""

import json
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from selftrain.core.errors import UserError, first_line

# No pickles and no code: loading these runs nothing of the publisher's.
VOCABULARIES = ("tokenizer.json", "vocab*.json", "vocab*.txt", "*.model", "*.spm")
FILES = ("*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.jinja", "model*.safetensors")

# The modules of sentence-transformers that may be loaded. Others name further classes in their own files.
BACKBONES = ("Transformer", "CLIPModel")
WITH_WEIGHTS = (*BACKBONES, "StaticEmbedding", "Dense", "LayerNorm", "WeightedLayerPooling")
MODULES = (*WITH_WEIGHTS, "Pooling", "Normalize", "Dropout")

# By file, the settings that would have code, or files from elsewhere, loaded.
CODE_SETTINGS = ("auto_map", "allow_all_kernels", "use_kernels", "kernel_config")
REFUSED_SETTINGS = {
    "config.json": ("auto_map", "transformers_weights"),
    "tokenizer_config.json": ("auto_map",),
    "*processor_config.json": ("auto_map",),
    "adapter_config.json": ("base_model_name_or_path",),
    "sentence_*_config.json": (
        *CODE_SETTINGS,
        "gguf_file",
        "processor_name",
        "tokenizer_name_or_path",
        "variant",
    ),
}
WITHOUT_VOCABULARY = ("ByT5", "Canine", "Perceiver")  # tokenizers of bytes or characters
COPY_AGAIN = "Copy or download the whole model again."


class EncoderModule(NamedTuple):
    kind: str
    folder: Path


def settings_in(path: Path) -> Any:
    """A JSON file's content, which is empty if there is no such file."""
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise UserError(f"its {path.name} is damaged ({error}). {COPY_AGAIN}") from None


def modules_in(folder: Path) -> list[EncoderModule]:
    """The steps that modules.json lists, or else the one model of transformers."""
    modules = []
    for entry in settings_in(folder / "modules.json"):
        package, kind = entry["type"].partition(".")[0], entry["type"].rpartition(".")[2]
        if package != "sentence_transformers":
            raise needs_code(f"modules.json names {entry['type']}")
        if kind not in MODULES:
            raise UserError(
                f"its modules.json names {kind}, which is none of {', '.join(MODULES)}. Choose another model."
            )
        if Path(entry["path"]).is_absolute() or ".." in Path(entry["path"]).parts:
            raise needs_other_files(f"modules.json names {entry['path']}")
        modules.append(EncoderModule(kind, folder / entry["path"]))
    return modules or [EncoderModule("Transformer", folder)]


def files_in(folder: Path) -> list[Path]:
    """Those that decide the vectors."""
    places = {folder, *(module.folder for module in modules_in(folder))}
    paths = sorted(path for place in places for path in place.glob("[!.]*") if path.is_file())
    return [path for path in paths if any(fnmatch(path.name, pattern) for pattern in FILES)]


def takes_pictures(folder: Path) -> bool:
    first = modules_in(folder)[0].folder
    if "image_processor" in settings_in(first / "processor_config.json"):
        return True
    return (first / "preprocessor_config.json").exists()


def check_folder(folder: Path) -> None:
    """Refuse a model that lacks a part, or that would have its publisher's code or pickles loaded."""
    modules = modules_in(folder)
    for path in files_in(folder):
        for pattern, refused in REFUSED_SETTINGS.items():
            if fnmatch(path.name, pattern):
                _check_settings(path.name, settings_in(path), refused)
    for module in modules:
        config = module.folder / "config.json"
        if module.kind in (*BACKBONES, "Pooling", "Dense") and not config.exists():
            raise UserError(
                f"it has no {config.relative_to(folder)}. Name a model in the format of transformers or "
                "sentence-transformers, with all of its files."
            )
        if module.kind in WITH_WEIGHTS:
            _check_weights(module, folder)
        if module.kind == "Dense":
            activation = settings_in(config).get("activation_function", "torch.nn.Tanh")
            if not activation.startswith("torch."):
                raise needs_code(f"{config.relative_to(folder)} names {activation}")
    if (folder / "1_Pooling").is_dir() and not (folder / "modules.json").exists():
        raise UserError(f"it has 1_Pooling, but not the modules.json that says how to use it. {COPY_AGAIN}")
    if not takes_pictures(folder) and not _has_tokenizer(modules[0].folder):
        raise UserError(
            "it has no tokenizer (tokenizer.json or a vocabulary), nor a preprocessor_config.json for "
            "pictures. Save the model's tokenizer or image processor in its folder."
        )


def _check_settings(file: str, settings: dict[str, Any], refused: tuple[str, ...]) -> None:
    for name, value in settings.items():
        if value and name in refused:
            refusal = needs_code if name in CODE_SETTINGS else needs_other_files
            raise refusal(f"{file} has {name}")
        if isinstance(value, dict):
            _check_settings(file, value, refused)


def _check_weights(module: EncoderModule, top: Path) -> None:
    from safetensors import SafetensorError, safe_open

    names = {"model.safetensors"}
    index = settings_in(module.folder / "model.safetensors.index.json")
    if index and module.kind in BACKBONES and not (module.folder / "model.safetensors").exists():
        names = set(index["weight_map"].values())
    for name in sorted(names):
        if "/" in name or not fnmatch(name, "model*.safetensors"):
            raise needs_other_files(f"model.safetensors.index.json names {name}")
        path = module.folder / name
        if not path.is_file():
            raise UserError(
                f"its weights {path.relative_to(top)} are missing. Pickled weights, such as .bin files, are "
                "never loaded. Copy the whole model, or choose one that has safetensors weights."
            )
        try:
            safe_open(path, "numpy")
        except SafetensorError as error:
            raise UserError(
                f"its weights {path.relative_to(top)} are damaged ({first_line(error)}). {COPY_AGAIN}"
            ) from None


def _has_tokenizer(folder: Path) -> bool:
    kind = settings_in(folder / "tokenizer_config.json").get("tokenizer_class") or ""
    return kind.startswith(WITHOUT_VOCABULARY) or any(any(folder.glob(name)) for name in VOCABULARIES)


def needs_code(evidence: str) -> UserError:
    return UserError(
        f"it needs its publisher's code ({evidence}), which is never run. Choose a model that transformers "
        "has built in, or embed the rows yourself and give the vectors as the dataset."
    )


def needs_other_files(evidence: str) -> UserError:
    return UserError(
        f"it asks for files besides its own safetensors weights and tokenizer ({evidence}). Save the whole "
        "model in one folder, and name that."
    )
