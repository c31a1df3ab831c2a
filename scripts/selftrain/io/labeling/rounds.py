"""The record of a labeling loop. The labels file is whole without it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from selftrain.core.errors import UserError
from selftrain.core.files import read_record, write_bytes
from selftrain.io.parts import Log

FORMAT = 1  # of all the label files


class Asked(BaseModel):
    round: int
    id: str
    key: str
    drawn: Literal["random", "chosen"]
    label: str = ""  # a copy, in case the labels file is overwritten with an older one


class RoundScore(BaseModel):
    round: int
    labels: int
    metric: str
    score: float
    low: float
    high: float


class Rounds(BaseModel):
    format: int = FORMAT
    columns: list[str] = []  # of a table, from which its rows' keys are made
    asked: list[Asked] = []
    scores: list[RoundScore] = []
    issued: str = ""  # the digest of the file to fill in, as it was written

    @property
    def drawn_at_random(self) -> int:
        return sum(asked.drawn == "random" for asked in self.asked)

    @classmethod
    def read(cls, path: Path, log: Log) -> Self:
        record = read_record(path)
        if isinstance(record.get("format"), int) and record["format"] > FORMAT:
            raise UserError(f"{path} has format {record['format']}. Upgrade selftrain to use it.")
        try:
            if record or not path.exists():
                return cls.model_validate(record)
        except ValidationError:
            pass
        log.warnings.append(f"{path} is damaged. The labels are whole, but earlier rounds' scores are lost.")
        return cls()

    def write(self, path: Path) -> None:
        write_bytes(path, self.model_dump_json(indent=1).encode())
