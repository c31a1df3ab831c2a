"""Tells what a user's code writes from what is edited under it, so that no part mixes two versions."""

import json
import os
from collections.abc import Callable, Collection
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple, TypeVar

from selftrain.core.errors import UserError, warn
from selftrain.core.files import Digests
from selftrain.core.user_code import tracker
from selftrain.pipeline.plan.named_inputs import Files, Mention, digest_of_part, files_in, is_data, part_of
from selftrain.pipeline.store.outputs import Outputs

T = TypeVar("T")
Dates = dict[str, tuple[int, ...]]  # by path
ATTEMPTS = 3  # at a batch: one with an edit, one with its undoing, and one without either


class _Named(NamedTuple):
    """A mention, with what belongs to its code."""

    mention: Mention
    outputs: Outputs
    names: set[str]
    planned_at: float

    def mark_written(self, part: str) -> None:
        self.outputs.add(self.mention.name, part, self.mention.parts.get(part, ""))


class _Input(NamedTuple):
    """A part of a mention, as it is now."""

    named: _Named
    part: str
    files: Files
    dates: Dates

    @property
    def planned(self) -> str:
        return self.named.mention.parts.get(self.part, "")

    @property
    def shown(self) -> str:
        return os.path.normpath(os.path.join(next(iter(self.named.mention.paths)), self.part))


_Inputs = dict[tuple[int, str], _Input]


def changed_under_run(path: object) -> UserError:
    return UserError(f"{path}: has changed since this run was planned. Run again to use it as it is now.")


class EditGuard:
    """A file that Python writes is an output, and so is one that a batch creates.

    If any other changes during a batch, the batch is computed again. What changes again, and not just back,
    is an output too, which a library writes from C. Anything else was edited, and must be as it was.
    """

    def __init__(
        self, lists: list[Path], ours: Collection[str], record: tracker.Record, digests: Digests
    ) -> None:
        """`lists` have the run's mentions for each of the job's modules. `ours` names those in its keys."""
        self._record, self._digests = record, digests
        self._ours: list[_Named] = []
        self._by_path: dict[str, list[_Named]] = {}  # also of other stages and experiments
        self._outputs: list[Outputs] = []
        self._suspects: dict[object, bool] = {}  # what has changed once, and whether it kept its content
        self._doubtful: list[str] = []  # what has changed during the latest attempt at a batch
        self._checked: dict[tuple[int, str], Dates] = {}  # at which an input was as planned
        record.on_write = self._mark_written
        for path in lists:
            for owner, entry in json.loads(path.read_bytes()).items():
                outputs = Outputs(Path(entry["outputs"]))
                names = set(entry["names"])
                all_named = [
                    _Named(Mention(*each), outputs, names, entry["planned_at"]) for each in entry["mentions"]
                ]
                for named in all_named:
                    for place in set(named.mention.paths.values()):
                        self._by_path.setdefault(os.path.realpath(place), []).append(named)
                if owner in ours:
                    self._ours += all_named
                    self._outputs.append(outputs)
                    record.keyed_variables.update(entry["variables"])

    def computed(self, compute: Callable[[], T], declared: Collection[str]) -> T:
        """What `compute` gives while its inputs stand still. The caller checks what `declared` files hold."""
        for _ in range(ATTEMPTS):
            with tracker.paused():
                before = self._inputs()
                dated = {path: _dates(list(files_in([path]))) for path in declared}
            with chdir("."):  # which comes back, wherever the code goes
                result = compute()
            with tracker.paused():
                self._doubtful = [path for path in declared if _dates(list(files_in([path]))) != dated[path]]
                after = self._inputs()
                self._judge_inputs(before, after)
                self._judge_reads()
                if not self._doubtful:
                    self._check(after)
                    self._suspects = {
                        key: False for key, is_intact in self._suspects.items() if not is_intact
                    }
                    for outputs in self._outputs:
                        outputs.note_run()
                    return result
        raise UserError(
            f"{self._doubtful[0]}: is an input, and keeps changing while the code runs. Run again once it is "
            "complete. If the code writes it, take it out of `depends_on`."
        )

    def _inputs(self) -> _Inputs:
        """The parts that are not known as outputs."""
        inputs = {}
        for number, named in enumerate(self._ours):
            by_part: dict[str, Files] = {part: [] for part in named.mention.parts}
            for file in files_in(named.mention.paths.values()):
                by_part.setdefault(part_of(file[0], named.names), []).append(file)
            for part, files in by_part.items():
                if not named.outputs.has(named.mention.name, part):
                    inputs[number, part] = _Input(named, part, files, _dates(files))
        return inputs

    def _judge_inputs(self, before: _Inputs, after: _Inputs) -> None:
        for key, now in after.items():
            then = before[key].dates if key in before else {}
            if now.dates == then:
                continue
            if not now.planned or self._is_output(key, now.shown, self._digest(now.files) == now.planned):
                now.named.mark_written(now.part)
                for path, _ in now.dates.items() - then.items():
                    self._mark_written(path)

    def _judge_reads(self) -> None:
        """The files that Python has read."""
        for path, then in list(self._record.dates.items()):
            now = tracker.dates(path)
            if now == then or path not in self._record.dates:
                continue
            self._record.dates[path] = now
            if not then or self._is_output(path, os.path.relpath(path), not self._record.is_edited(path)):
                self._record.written(path)

    def _is_output(self, key: object, name: str, is_intact: bool) -> bool:
        """Judge something that has changed during this attempt. `is_intact` if it holds what it should."""
        is_undone = is_intact and self._suspects.get(key) is False
        if key not in self._suspects or is_undone:
            self._suspects[key] = is_intact
            self._doubtful.append(name)
            return False
        warn(
            f"{name} changes whenever your code runs, so it is taken for an output, and no edit to it "
            "computes anything again. If it is an input, name it in `depends_on`."
        )
        return True

    def _digest(self, files: Files) -> str:
        return digest_of_part(files, self._digests)

    def _check(self, inputs: _Inputs) -> None:
        for key, now in inputs.items():
            is_output = now.named.outputs.has(now.named.mention.name, now.part)
            if is_output or not now.planned or self._checked.get(key) == now.dates:
                continue
            if self._digest(now.files) != now.planned:
                added = {file for file in now.files if os.path.getctime(file[1]) > now.named.planned_at}
                if self._digest(list(set(now.files) - added)) != now.planned:
                    raise changed_under_run(now.shown)
                for _, path in added:  # perhaps a cache of the code's, so the run goes on, and depends on it
                    self._record.add(path)
            self._checked[key] = now.dates
        for path in self._record.dates:
            if path in self._suspects and self._record.is_edited(path):
                raise changed_under_run(os.path.relpath(path))

    def _mark_written(self, path: str) -> None:
        real = Path(os.path.realpath(path))
        for place in (real, *real.parents):
            name = "" if place == real else real.relative_to(place).as_posix()
            for named in self._by_path.get(str(place), ()) if is_data(name) else ():
                named.mark_written(part_of(name, named.names))


def _dates(files: Files) -> Dates:
    return {path: tracker.dates(path) for _, path in files}
