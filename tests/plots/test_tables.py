"""The tables that a config asks for, and `compare`."""

import re

import in_process
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr
import yaml

import selftrain
from selftrain.core.errors import UserError

pytestmark = pytest.mark.usefixtures("blank_figures")

CODE = """
import numpy as np
def trial(seed, method, N):
    shared, own = np.random.default_rng(seed).normal(), np.random.default_rng([seed, len(method)]).normal()
    mean = {"zeta": 0.5, "mine:New_1": 0.7, "alpha": 0.7, "unstable": 0.9}[method] + N / 1000
    return {"score": np.nan if method == "unstable" and seed % 2 else mean + 0.1 * shared + 0.01 * own}
"""
METHODS = ["zeta", "mine:New_1", "alpha", "unstable"]
BENCH = {"task": "mine:trial", "method": METHODS, "N": [50, 10], "trials": 8, "higher_is_better": "score"}
MAIN = {"rows": "method", "columns": "N", "reference": "zeta", "percent": True, "digits": 1}
TABULATED = (*in_process.TO_CUBE, "tabulate")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    (folder / "mine.py").write_text(CODE)
    return folder


def written(folder, only=TABULATED, experiments=None, **spec):
    in_process.run(folder, experiments or {"bench": BENCH}, only=only, tables={"main": spec})
    return pd.read_csv(folder / "results/_tables/main.csv")


def scores(folder):
    return xr.load_dataset(folder / "results/bench/cube.nc").score


def test_a_table_has_the_configs_order_paired_gains_and_the_best_in_bold(folder):
    table = written(folder, **MAIN, names={"mine:New_1": "Ours"})
    assert table.method.tolist()[::2] == ["zeta", "Ours", "alpha", "unstable"]
    assert table.N.tolist()[:2] == [50, 10]
    ours, zeta, alpha = (
        100 * scores(folder).sel({"method": name, "N": 10}).values for name in METHODS[1::-1] + METHODS[2:3]
    )
    interval = scipy.stats.ttest_rel(ours, zeta).confidence_interval()
    row = table.iloc[3]
    assert row[["mean", "sd", "gain_ci_low", "gain_ci_high"]].tolist() == pytest.approx(
        [ours.mean(), ours.std(ddof=1), *interval]
    )
    assert scipy.stats.ttest_rel(ours, alpha).pvalue > 0.05
    assert table.bold.tolist()[1::2] == [False, True, True, False]

    cell = f"{ours.mean():.1f} ± {ours.std(ddof=1):.1f}"
    markdown, latex = ((folder / f"results/_tables/main.{end}").read_text() for end in ("md", "tex"))
    assert f"| **{cell}** | +{(ours - zeta).mean():.1f} (+{interval.low:.1f} to" in markdown
    assert r"\textbf{" + cell.replace("±", r"$\pm$") + "}" in latex and r"$^\dagger$" in latex
    assert "† Some trials diverged, and are left out." in markdown


def test_experiments_can_be_rows_and_lower_can_be_better(folder):
    one = {"task": "mine:trial", "N": 10, "trials": 8}
    experiments = {"b": one | {"method": "alpha"}, "a": one | {"method": "zeta", "trials": 5}}
    table = written(folder, experiments=experiments, rows="experiment", reference="b")
    assert table.experiment.tolist() == ["b", "a"] and table.bold.tolist() == [False, True]
    assert table.gain.tolist() == pytest.approx([0, 0.2], abs=0.03)


def test_names_stay_text_and_the_table_goes_in_the_report_and_an_archive(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    names = {"zeta": "=1+1|<b>*a*", "alpha": r"50% \input{x}"}
    table = written(tmp_path, in_process.TO_REPORT, **MAIN, names=names)
    markdown, latex = ((tmp_path / f"results/_tables/main.{end}").read_text() for end in ("md", "tex"))
    page = (tmp_path / "results/report.html").read_text()
    assert table.method[0] == "'=1+1|<b>*a*" and r"| =1+1\|\<b\>\*a\* |" in markdown
    assert r"50\% \textbackslash{}input\{x\}" in latex and "=1+1|&lt;b&gt;*a*" in page
    assert not in_process.plan(tmp_path, {"bench": BENCH}, tables={"main": MAIN | {"names": names}}).report

    in_process.command(tmp_path, "archive", "all.zip")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    in_process.command(elsewhere, "restore", tmp_path / "all.zip", "--trust")
    spec = yaml.safe_load((elsewhere / "config.yaml").read_text())["tables"]["main"]
    assert spec["order"]["rows"] == METHODS
    (elsewhere / "results/_tables/main.md").unlink()
    in_process.command(elsewhere, "report")
    assert (elsewhere / "results/_tables/main.md").read_text() == markdown


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": "beta"}, "tables.main.reference = beta is none of the rows: alpha, mine:New_1"),
        ({"columns": None}, "where does not name N, which bench sweeps"),
        ({"rows": "model"}, "rows = model is not a setting"),
        ({"colums": "N"}, "Did you mean columns?"),
        ({"digits": -1}, "digits = -1 should be"),
    ],
)
def test_a_mistake_is_named_before_any_work(folder, change, message):
    with pytest.raises(UserError, match=re.escape(message)):
        in_process.plan(folder, {"bench": BENCH}, tables={"main": MAIN | change})


def test_compare_is_the_paired_t_interval(folder):
    written(folder, **MAIN)
    path = folder / "results/bench/cube.nc"
    result = selftrain.compare(path, "method", "zeta")
    values = scores(folder).sel(N=50)
    for name in ("alpha", "unstable"):
        gains = (values.sel({"method": name}) - values.sel({"method": "zeta"})).dropna("trial").values
        expected = [
            gains.mean(),
            *scipy.stats.ttest_1samp(gains, 0).confidence_interval(),
            len(gains),
            8 - len(gains),
        ]
        np.testing.assert_allclose(result.sel({"method": name, "N": 50}).to_array(), expected)
    assert (result.gain.sel({"method": "zeta"}) == 0).all()
    np.testing.assert_allclose(selftrain.compare(path, "N", 10.0).gain.sel(N=50), 0.04)
    for arguments, message in ((("model", 1), "not an axis"), (("N", 3), "has: 10, 50")):
        with pytest.raises(UserError, match=message):
            selftrain.compare(path, *arguments)
