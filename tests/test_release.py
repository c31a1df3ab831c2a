"""An upgrade changes no number, and costs no stored teacher–student unit."""

import json
import shutil

import stage_numbers
from project import Project, units

from selftrain.pipeline.planning.source import KEPT_KEYS, Source


def test_every_stage_gives_the_first_releases_numbers_over_every_setting():
    numbers = stage_numbers.computed()
    assert stage_numbers.differing(numbers) == []
    name = "selftrain.tasks.teacher_student.train:train plain 1 error"
    assert stage_numbers.differing(numbers | {name: 1.01 * numbers[name]}) == [name]


def test_the_table_of_kept_keys_knows_todays_code():
    source = Source()
    table = json.loads(source.files[KEPT_KEYS])
    assert len(table) == 6
    stale = [
        function for function, entry in table.items() if entry["digest"] != source.closure_digest(function)
    ]
    assert not stale, "Run `make keys`."


def test_a_released_results_folder_keeps_its_teacher_student_units(tmp_path):
    shutil.unpack_archive(stage_numbers.RELEASE / "project.zip", tmp_path)
    project = Project(tmp_path)
    before, plan = project.cube("starts"), json.loads(project.selftrain("plan", "--json").stdout)
    assert plan["experiments"]["starts"] == units()
    assert plan["reasons"]["plants"] == ["changed code: generate, initialize, train"]
    project.selftrain("run")
    assert project.cube("starts").equals(before)
