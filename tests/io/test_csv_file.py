import csv

import pandas as pd

from selftrain.io.csv_file import write_csv


def test_formulas_stay_text_and_numbers_stay_exact(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "a\r=1", "кот, a=b"]
    write_csv(pd.DataFrame({"=name": names, "value": -0.1234561234567}), tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(encoding="utf-8", newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'=name", "'=1+1", "'+a", "'-b", "'@c", "a\r=1", "кот, a=b")
    assert set(second[1:]) == {"-0.1234561234567"}


def test_plain_numbers_are_never_altered_and_other_cells_are_counted(tmp_path):
    cells = ["-1", "+1", "-1.5e-3", "-0,5", "-1+1", "-1\n", "+ve"]
    assert write_csv(pd.DataFrame({"a": cells}), tmp_path / "table.csv") == 3
    assert pd.read_csv(tmp_path / "table.csv")["a"].tolist() == [*cells[:4], *(f"'{c}" for c in cells[4:])]
