"""Finds a task by its name."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.syntax import load
from selftrain.core.task import Task
from selftrain.core.user_code.loader import REFERENCE

TASKS = {  # the first is the default
    "teacher_student": "selftrain.tasks.teacher_student.task:TeacherStudent",
    "classification": "selftrain.tasks.classification.task:Classification",
    "module:function": "selftrain.tasks.custom.task:CustomTask",
}


@cache
def built_in() -> dict[str, Task[Any]]:
    return {name: load(reference)() for name, reference in TASKS.items() if ":" not in name}


def get_task(name: str, code_folder: Path, settings: Collection[str]) -> Task[Any]:
    if name in built_in():
        return built_in()[name]
    if not REFERENCE.fullmatch(name):
        raise UserError(f"task = {name} should be one of: {', '.join(TASKS)}, module:Class.")
    try:
        return load(TASKS["module:function"])(name, code_folder, settings)
    except UserError as error:
        raise UserError(f"task = {name}: {error}") from None
