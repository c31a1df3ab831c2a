"""`selftrain merge`."""

import in_process
import numpy as np
import pytest
import xarray as xr
from project import TINY, Project, units

from selftrain.core.errors import UserError
from selftrain.pipeline.store.index import checksum, scan
from selftrain.pipeline.store.parts import read_part, write_part

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares")

WIDER = TINY | {"M": [0, 40, 80], "lam": 0.5, "trials": 5}


@pytest.fixture
def pair(tmp_path):
    ours, theirs = Project(tmp_path / "ours"), Project(tmp_path / "theirs")
    in_process.run(ours.folder, {"a": TINY | {"lam": 0.5}})
    in_process.run(theirs.folder, {"b": WIDER})
    return ours, theirs


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".work" not in path.parts
    }


@pytest.mark.parametrize("source", ["", "results", "x.zip"])
def test_only_lacking_units_are_added_and_nothing_else_changes(pair, source):
    ours, theirs = pair
    in_process.command(theirs.folder, "archive", "x.zip", "--store")
    before, untouched = contents(ours.folder), contents(theirs.folder)
    assert ours.written(lambda: in_process.command(ours.folder, "merge", theirs.folder / source)) == units(
        2, 2, 9
    )
    assert "2 generate, 2 initialize, 9 train" in ours.last and "warning" not in ours.last
    assert before.items() <= contents(ours.folder).items() and contents(theirs.folder) == untouched
    assert not in_process.plan(ours.folder, {"a": TINY | {"lam": 0.5}}).cubes
    assert in_process.run(ours.folder, {"b": WIDER}).totals == units()
    xr.testing.assert_equal(ours.cube("b"), theirs.cube("b"))
    assert ours.written(lambda: in_process.command(ours.folder, "merge", theirs.folder, ".")) == units()


@pytest.mark.parametrize("fault", ["bit", "keys", "no zip", "trials"])
def test_one_damaged_part_stops_the_whole_merge(pair, fault):
    ours, theirs = pair
    part = theirs.parts("train")[0]
    if fault == "bit":
        part.write_bytes(part.read_bytes()[:-1] + b"!")
    elif fault == "keys":
        (part.parent / "keys.txt").write_text("0" * 32 + "\n")
    elif fault == "no zip":
        part.with_name(f"7-9.{checksum(b'text')}.npz").write_bytes(b"text")
    else:
        part.rename(part.with_name(part.name.replace("-", "-99999999999999", 1)))
    before = contents(ours.folder.parent)
    with pytest.raises(UserError, match=f"damaged parts: store/train/{part.parent.name}"):
        in_process.command(ours.folder, "merge", theirs.folder)
    assert contents(ours.folder.parent) == before


def test_other_numbers_under_our_keys_are_reported_and_not_taken(pair):
    ours, theirs = pair
    group = scan(ours.results / "store", "train").groups[0]
    arrays, record = read_part(part := group.parts[0])
    arrays["error"][0, 0] += 1
    write_part(theirs.folder / "odd/store/train", group.keys, range(part.start, part.stop), arrays, record)
    assert ours.written(lambda: in_process.command(ours.folder, "merge", theirs.folder / "odd")) == units()
    assert "warning: 1 trained units" in ours.last and np.isfinite(arrays["error"][0, 0])


def test_a_source_without_units_is_refused_with_the_way_out(pair):
    ours, theirs = pair
    in_process.command(theirs.folder, "archive", "x.zip")
    for source, cause in {"x.zip": "without --store", "results/b": "no store", "nothing": "no such"}.items():
        with pytest.raises(UserError, match=cause):
            in_process.command(ours.folder, "merge", theirs.folder / source)
