import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tasks.teacher_student.trainers.support import problem

import selftrain
from selftrain.core import caches
from selftrain.tasks.teacher_student import compiled
from selftrain.tasks.teacher_student.trainers import cpu, cpu_kernel, cpu_tiles, cpu_vectors

JOB = """
import json, sys
from tasks.teacher_student.trainers.support import problem
from selftrain.tasks.teacher_student.trainers import cpu_kernel
from selftrain.tasks.teacher_student.trainers import dispatch

weights = dispatch.train(*problem(), device="cpu").weights.tolist()
compiled = bool(cpu_kernel.train_one.overloads)
print(json.dumps([weights, compiled, "torch" in sys.modules, cpu_kernel.__file__]))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SELFTRAIN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_new_copies_of_the_package_repair_the_cache_and_then_share_it(folder, tmp_path):
    def job(name):
        shutil.copytree(
            Path(selftrain.__file__).parent, tmp_path / name / "selftrain", copy_function=shutil.copy
        )
        path = os.pathsep.join([str(tmp_path / name), str(Path(__file__).parents[3])])
        output = subprocess.check_output([sys.executable, "-c", JOB], env=os.environ | {"PYTHONPATH": path})
        weights, was_compiled, imported_torch, source = json.loads(output)
        assert Path(source).is_relative_to(tmp_path / name)
        assert weights == cpu.train(*problem()).weights.tolist()
        assert not imported_torch
        return was_compiled

    caches.write(cpu.entry_name(), b"intact, but not a kernel")
    assert [job("first"), job("second")] == [True, False]


@pytest.mark.parametrize("module", [cpu_kernel, cpu_tiles, cpu_vectors])
def test_an_edit_to_any_part_of_the_kernel_renames_its_entry(module, tmp_path, monkeypatch):
    before, copy = cpu.entry_name(), Path(shutil.copy(module.__file__, tmp_path))
    monkeypatch.setattr(module, "__file__", str(copy))
    assert cpu.entry_name() == before
    copy.write_bytes(copy.read_bytes() + b"LANES = 2\n")
    assert cpu.entry_name() != before


@pytest.mark.parametrize(
    "name",
    ["numba.__version__", f"{compiled.__name__}.MACHINE", f"{cpu_vectors.__name__}.INSTRUCTION_SET"],
)
def test_another_compiler_or_machine_has_its_own_entry(name, monkeypatch):
    before = cpu.entry_name()
    monkeypatch.setattr(name, "another")
    assert cpu.entry_name() != before


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_is_a_missing_one(folder, damage):
    caches.write("entry", b"two\nlines")
    assert caches.read("entry") == b"two\nlines"
    (folder / "entry").write_bytes(damage((folder / "entry").read_bytes()))
    assert caches.read("entry") is None


def test_an_unwritable_folder_means_no_cache(folder):
    folder.write_text("A file in the folder's place stops even root.")
    caches.write("entry", b"content")
    assert caches.read("entry") is None


def test_readers_see_whole_entries_while_others_write(folder):
    contents = [bytes([value]) * 200_000 for value in range(40)]

    def write_and_read(content):
        caches.write("entry", content)
        return caches.read("entry")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, contents)) <= set(contents)
    assert os.listdir(folder) == ["entry"]


def test_the_folder_follows_the_environment(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert caches.folder() == folder
    monkeypatch.delenv("SELFTRAIN_CACHE")
    assert caches.folder() == tmp_path / "xdg" / "selftrain"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert caches.folder() == tmp_path / ".cache" / "selftrain"
