"""A name on the Hub gives one encoder, whatever was cached before. The Hub is a stand-in in this process."""

import hashlib
import re

import httpx2
import huggingface_hub
import in_process
import pandas as pd
import pytest
from tiny_encoders import text_encoder, with_modules

from selftrain.core.errors import SelftrainWarning, UserError
from selftrain.core.files import file_digest, walk
from selftrain.semi_supervised.encoders.lookup import find_encoder

NAME, OLD, NEW = "sentence-transformers/tiny", "a" * 40, "b" * 40
REVISIONS = {"v1": OLD, OLD: OLD, "main": NEW, NEW: NEW}


class Hub:
    def __init__(self, commits):
        self.commits, self.requests, self.is_up = commits, [], True

    def __call__(self, request):
        self.requests.append(path := request.url.path)
        if not self.is_up:
            raise httpx2.ConnectError("no route")
        route = re.fullmatch(r"(?:/api/models)?/[^/]+/tiny(?:/(revision|tree|resolve)/([^/]+)/?(.*))?", path)
        commit = REVISIONS.get(route[2] or "main")
        if commit is None:
            return httpx2.Response(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = {name: (self.commits / commit / name).read_bytes() for name in walk(self.commits / commit)}
        sums = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if route[1] == "tree":
            listing = [{"type": "file", "path": n, "size": len(files[n]), "oid": sums[n]} for n in files]
            return httpx2.Response(200, json=listing)
        if route[1] == "resolve":
            headers = {"X-Repo-Commit": commit, "ETag": sums[route[3]]}
            return httpx2.Response(200, headers=headers, content=files[route[3]])
        return httpx2.Response(200, json={"id": NAME, "sha": commit})


@pytest.fixture(scope="module")
def commits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commits")
    for seed, commit in enumerate([OLD, NEW]):
        text_encoder(folder / commit, seed)
        with_modules(folder / commit)
        (folder / commit / "pytorch_model.bin").write_text("no pickle")
        (folder / commit / "theirs.py").write_text("")
    return folder


@pytest.fixture
def hub(commits, tmp_path, monkeypatch):
    from huggingface_hub.utils._http import default_client_factory

    hub = Hub(commits)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(hub)))
    yield hub
    huggingface_hub.set_client_factory(default_client_factory)


def cache_as_transformers_does(name):
    for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
        huggingface_hub.hf_hub_download(name, file)


def test_a_partial_cache_is_completed_and_then_needs_no_network(hub, commits, tmp_path):
    cache_as_transformers_does(NAME)
    encoder = find_encoder(NAME, tmp_path, file_digest)
    assert (
        encoder["digest"] == find_encoder(NEW, commits, file_digest)["digest"] and encoder["revision"] == NEW
    )
    assert not any(path.endswith((".bin", ".py")) for path in hub.requests)
    hub.requests.clear()
    assert find_encoder(NAME, tmp_path, file_digest) == encoder and not hub.requests

    next((tmp_path / "cache").rglob("2_Dense/model.safetensors")).unlink()
    assert find_encoder(NAME, tmp_path, file_digest) == encoder


def test_offline_what_another_library_cached_is_used_unless_it_is_known_to_be_a_part(hub, commits, tmp_path):
    cache_as_transformers_does(NAME)
    cache_as_transformers_does("other/tiny")
    for file in walk(commits / NEW):
        huggingface_hub.hf_hub_download("whole/tiny", file)
    hub.is_up = False
    assert (
        find_encoder("whole/tiny", tmp_path, file_digest)["digest"]
        == find_encoder(NEW, commits, file_digest)["digest"]
    )
    with pytest.warns(SelftrainWarning, match="as it is cached"):
        find_encoder("other/tiny", tmp_path, file_digest)
    with pytest.raises(UserError, match="only partly cached"):
        find_encoder(NAME, tmp_path, file_digest)


def test_a_revision_can_be_pinned_and_the_cube_records_it(hub, commits, tmp_path, alike_pools):
    texts = [f"a {kind} film {number}" for number, kind in enumerate(["dull", "great"] * 20)]
    pd.DataFrame({"text": texts, "label": ["x", "y"] * 15 + [""] * 10}).to_csv(
        tmp_path / "t.csv", index=False
    )
    settings = {"task": "classification", "dataset": "t.csv", "encoder": f"{NAME}@v1", "trials": 1, "M": 0}
    cube = in_process.cube(tmp_path, settings)
    assert cube.encoder == find_encoder(OLD, commits, file_digest)["digest"]
    assert cube.encoder_source == f"{NAME}@{OLD}"
    hub.requests.clear()
    assert not in_process.plan(tmp_path, {"a": settings | {"encoder": cube.encoder_source}}).shards
    assert not hub.requests
    with pytest.raises(UserError, match=f"encoder = {NAME}@v9 .*could not be fetched"):
        find_encoder(f"{NAME}@v9", tmp_path, file_digest)
