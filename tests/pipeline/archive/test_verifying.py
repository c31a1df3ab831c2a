import re
import stat
import zipfile

import pytest
from pipeline.archive.archives import FIXTURES, members, resealed, tree, zipped

from selftrain.core.errors import UserError
from selftrain.pipeline.archive.restore import restore_archive
from selftrain.pipeline.archive.verify import verify_archive

CUBE, SUMMARY = "data/results/tiny/cube.nc", "data/results/tiny/summary.csv"


@pytest.fixture
def files():
    return members(FIXTURES / "archive.zip")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.zip"


def refusal(path):
    """What `verify` says. `restore` must say the same, and write nothing."""
    before = tree(path.parent)
    with pytest.raises(UserError) as verifying:
        verify_archive(path)
    with pytest.raises(UserError) as restoring:
        restore_archive(path, path.parent / "deep" / "down" / "target", force=True)
    assert str(restoring.value) == str(verifying.value)
    assert tree(path.parent) == before
    return str(verifying.value)


def faults(path):
    return dict(re.findall(r"^  (.*?): (\w+)", refusal(path), re.M))


def test_every_fault_is_named_at_once(files, path):
    del files[SUMMARY]
    files |= {CUBE: files[CUBE][::-1], "data/new.txt": b"", "notes.txt": b""}
    files["bag-info.txt"] += b"Contact-Name: someone\n"
    assert faults(zipped(path, files)) == {
        CUBE: "changed",
        SUMMARY: "missing",
        "data/new.txt": "extra",
        "notes.txt": "extra",
        "bag-info.txt": "changed",
    }


@pytest.mark.parametrize(
    "name", ["bagit.txt", "bag-info.txt", "manifest-sha256.txt", "tagmanifest-sha256.txt"]
)
def test_a_missing_or_garbled_tag_file_is_named(files, path, name):
    assert list(faults(zipped(path, files | {name: b"\xff\xfe garbled"}))) == [name]
    del files[name]
    assert faults(zipped(path, files)) == {name: "missing"}


def test_a_manifest_rewritten_to_suit_a_changed_file_is_named(files, path):
    changed = resealed(files | {SUMMARY: files[SUMMARY].upper()})
    changed |= {name: files[name] for name in ("bag-info.txt", "tagmanifest-sha256.txt")}
    assert faults(zipped(path, changed)) == {"manifest-sha256.txt": "changed"}


@pytest.mark.parametrize("offset", [0, 200], ids=["header", "content"])
def test_a_flipped_byte_is_traced_to_its_file(path, offset):
    content = bytearray((FIXTURES / "archive.zip").read_bytes())
    with zipfile.ZipFile(FIXTURES / "archive.zip") as archive:
        content[archive.getinfo(CUBE).header_offset + offset] ^= 0xFF
    path.write_bytes(content)
    assert faults(path) == {CUBE: "changed"}


def test_files_that_are_no_archive_are_told_apart(path):
    assert "no such file" in refusal(path)
    path.write_bytes((FIXTURES / "archive.zip").read_bytes()[:-100])
    assert "truncated" in refusal(path)
    path.write_text("<html>")
    assert "is not a zip file" in refusal(path)
    assert "not one that `selftrain archive` wrote" in refusal(zipped(path, {"a.txt": b""}))


def test_a_newer_archive_is_refused_whatever_its_layout(path):
    assert "format 2, which is newer" in refusal(
        zipped(path, {"bag-info.txt": "Selftrain-Archive-Version: 2"})
    )


def test_a_bag_zipped_again_inside_a_folder_is_intact(files, path):
    zipped(path, {"bag/": b""} | {f"bag/{name}": content for name, content in files.items()})
    assert verify_archive(path) == len(files) - 1


@pytest.mark.parametrize(
    "name",
    [
        "../x",
        "data/../../x",
        "data/results/../../../x",
        r"data\..\..\x",
        "C:/x",
        "data//x",
        "data/./x",
        "{}/x",
    ],
)
def test_names_that_lead_elsewhere_are_refused(files, path, name):
    name = name.format(path.parent)
    assert faults(zipped(path, resealed(files | {name: b"x"})))[name] == "refused"


def test_a_link_is_refused(files, path):
    link = zipfile.ZipInfo("data/results/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    files = resealed(files | {link.filename: b".."})
    del files[link.filename]
    assert faults(zipped(path, files, [(link, b"..")])) == {link.filename: "refused"}


def test_a_name_used_twice_is_refused(files, path):
    assert faults(zipped(path, files, [(CUBE, files[CUBE])])) == {CUBE: "refused"}
    assert faults(zipped(path, resealed(files | {f"{CUBE}/x": b""}))) == {CUBE: "refused"}


def test_a_list_of_files_to_fetch_is_refused(files, path):
    assert faults(zipped(path, resealed(files | {"fetch.txt": b""}))) == {"fetch.txt": "refused"}


def test_a_manifest_cannot_name_a_file_outside_the_bag(files, path):
    files["manifest-sha256.txt"] += f"{'0' * 64}  {path}\n".encode()
    assert "manifest-sha256.txt: not a valid manifest" in refusal(zipped(path, files))


def test_control_codes_in_a_name_are_not_printed(files, path):
    assert "\x1b" not in refusal(zipped(path, files | {"data/\x1b[2J": b""}))
