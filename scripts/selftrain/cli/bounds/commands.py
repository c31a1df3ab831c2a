"""The calculator's arguments and help."""

from typing import Annotated, Any

import typer

from selftrain.cli.bounds.certificate import certificate_answer
from selftrain.cli.bounds.findings import show
from selftrain.cli.bounds.hypotheses import show_hypotheses
from selftrain.cli.bounds.pool import pool_answer
from selftrain.cli.bounds.teacher import teacher_answer

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Classes = Annotated[int, typer.Option("--k", help="Number of classes.")]
Epsilon = Annotated[
    float, typer.Option(help="ε of Assumption 2: max(clean error, 1 − 1/k − random error) in training.")
]
NoiseRatio = Annotated[
    float, typer.Option(help="r in (0, 1): random labels for each clean one, at which ε was measured.")
]
FailureProbability = Annotated[float, typer.Option(help="δ: the chance that a bound may fail.")]


@app.callback()
def bounds() -> None:
    """The papers' formulas as a calculator."""


def _option(name: str, text: str) -> Any:
    return typer.Option(name, help=text, show_default=False)


@app.command()
def hypotheses(
    config: Annotated[
        str | None, typer.Argument(help="A config file or a shipped study, to check all of its cells.")
    ] = None,
    d: Annotated[int | None, _option("--d", "Input size. Default: 50.")] = None,
    K: Annotated[int | None, _option("--K", "Hidden neurons. Default: 10.")] = None,
    N: Annotated[int | None, _option("--N", "Labeled samples. Default: 300.")] = None,
    M: Annotated[int | None, _option("--M", "Unlabeled samples. Default: 1000.")] = None,
    lam: Annotated[str | None, _option("--lam", "λ in (0, 1], proportional, or paper (default).")] = None,
    delta: Annotated[float | None, _option("--delta", "S.d. of labeled inputs. Default: 1.")] = None,
    delta_tilde: Annotated[
        float | None, _option("--delta-tilde", "S.d. of unlabeled inputs. Default: 1.")
    ] = None,
    init_radius: Annotated[float | None, _option("--init-radius", "‖W⁰ − W*‖/‖W*‖. Default: 0.5.")] = None,
    seed: Annotated[int | None, _option("--seed", "The teachers' seed. Default: 0.")] = None,
    kappa: Annotated[float | None, _option("--kappa", "κ of W*. Default: the teachers' median.")] = None,
    gamma: Annotated[float | None, _option("--gamma", "γ of W*. Default: the teachers' median.")] = None,
    c: Annotated[float, typer.Option("--c", help="The unstated constant c(κ).")] = 1.0,
    theta: Annotated[float, typer.Option(help="The unstated factor in Θ(·) and ≳.")] = 1.0,
    log_q: Annotated[float, typer.Option(help="log q; the theorems fail with probability q^−d.")] = 1.0,
    limit: Annotated[int, typer.Option(min=0, help="Cells to list for each experiment.")] = 5,
    as_json: AsJson = False,
) -> None:
    """Say which hypotheses of Zhang et al.'s Theorems 1–3 a setting meets."""
    settings = _given(
        d=d, K=K, N=N, M=M, lam=lam, delta=delta, delta_tilde=delta_tilde, init_radius=init_radius
    )
    constants = {"c": c, "theta": theta, "log_q": log_q}
    spectrum = _given(kappa=kappa, gamma=gamma)
    show_hypotheses(
        config, settings, constants=constants, spectrum=spectrum, seed=seed, limit=limit, as_json=as_json
    )


@app.command()
def pool(
    k: Classes,
    epsilon: Epsilon,
    noise_ratio: NoiseRatio,
    target: Annotated[float | None, _option("--target", "Also find the least pools for this error.")] = None,
    p: Annotated[float, typer.Option("--p", help="Theorem 4's factor an iteration on the gap to E*.")] = 0.5,
    c1: Annotated[float, typer.Option(help="The least gap to E* that Theorem 4 covers.")] = 0.01,
    c2: Annotated[float, typer.Option(help="The largest gap to E* that Theorem 4 covers.")] = 0.1,
    failure_probability: FailureProbability = 0.05,
    as_json: AsJson = False,
) -> None:
    """How much unlabeled data do I need?"""
    inputs = _given(k=k, epsilon=epsilon, noise_ratio=noise_ratio, target=target, p=p, c1=c1, c2=c2)
    show(pool_answer, inputs | {"failure_probability": failure_probability}, as_json=as_json)


@app.command()
def teacher(
    k: Classes,
    epsilon: Epsilon,
    noise_ratio: NoiseRatio,
    pool: Annotated[float, typer.Option(help="Unlabeled rows, such as 100000 or 1e5.")],
    risk: Annotated[float | None, _option("--risk", "Also judge a first model with this error.")] = None,
    failure_probability: FailureProbability = 0.05,
    as_json: AsJson = False,
) -> None:
    """How good must my first model be?"""
    inputs = _given(k=k, epsilon=epsilon, noise_ratio=noise_ratio, pool=pool, risk=risk)
    show(teacher_answer, inputs | {"failure_probability": failure_probability}, as_json=as_json)


@app.command()
def certificate(
    clean_error: Annotated[float, typer.Option(help="Training error on the rows that kept their labels.")],
    random_error: Annotated[float, typer.Option(help="Training error against the random labels.")],
    k: Classes,
    m: Annotated[float, typer.Option("--m", help="Rows relabeled uniformly over all k classes.")],
    n: Annotated[float, typer.Option("--n", help="Rows that kept their labels.")],
    teacher_error: Annotated[
        float | None, _option("--teacher-error", "For pseudo-labels: an upper bound on the teacher's error.")
    ] = None,
    failure_probability: FailureProbability = 0.05,
    as_json: AsJson = False,
) -> None:
    """Bound a model's error from its training errors."""
    inputs = _given(
        clean_error=clean_error, random_error=random_error, k=k, m=m, n=n, teacher_error=teacher_error
    )
    show(certificate_answer, inputs | {"failure_probability": failure_probability}, as_json=as_json)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
