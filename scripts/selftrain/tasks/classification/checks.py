"""What is refused, and what is warned of, before a cell is computed."""

from selftrain.core.errors import UserError
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.option_check import check_options
from selftrain.semi_supervised.neural.options import check_shape, split_options
from selftrain.tasks.classification import resolution
from selftrain.tasks.classification.cell_setup import Setup
from selftrain.tasks.classification.settings import ClassificationSettings as Cell


def refuse_mistakes(setup: Setup) -> None:
    from selftrain.semi_supervised.base import Conditions  # it needs NumPy, which other tasks' plans do not

    cell, summary, model = setup.cell, setup.summary, setup.model
    k = sum(count > 0 for count in summary.training_counts)
    least = k + 1 if model == "lda" else k
    _check_rows(setup, k, least)
    if cell.teacher_error is not None and not setup.is_drawn:
        raise UserError(
            f"teacher_error = {cell.teacher_error} needs dataset: two_gaussians, where risks are exact."
        )
    setup.algorithm.check(
        Conditions(
            N=setup.N,
            M=setup.M,
            model=model,
            least_rows=least,
            is_network=setup.uses_torch,
            can_draw_rows=setup.is_drawn,
        )
    )
    if model in ("cnn", "wrn-28-10") and summary.kind != "images":
        raise UserError(
            f"model = {model} needs images, and {cell.dataset} holds {summary.kind}. Try model: mlp."
        )
    if model in names.NEURAL:
        check_shape(model, setup.model_options, tuple(summary.shape))
    elif setup.estimator.needs_network:  # so the user's model is one
        split_options(cell.model_options)
    if setup.uses_torch and summary.kind == "images" and setup.estimator.needs_vectors:
        raise UserError(
            f"algorithm = {cell.algorithm} cannot go with model = {model} on images. Set model: logistic."
        )
    if cell.model_options and not setup.uses_torch and model != names.BLEND:
        check_options(model, cell.model_options, summary.shape, summary.classes, setup.experiment.code_folder)


def _check_rows(setup: Setup, k: int, least: int) -> None:
    """`least` labeled rows are needed for the k classes."""
    cell, summary, N, M = setup.cell, setup.summary, setup.N, setup.M
    trainable = summary.trainable(cell.test_size)
    labeled = sum(summary.counts)
    if summary.scoring and k < 2:
        raise UserError(
            f"The labels of {cell.dataset} that are not test rows have only one class. Fill in another round "
            "of `selftrain label`."
        )
    if trainable < k:
        raise UserError(
            f"test_size = {cell.test_size:g} leaves {max(trainable, 0)} of the {labeled} labeled rows of "
            f"{cell.dataset} to train on, for {k} classes. Lower it."
        )
    if trainable < N:
        raise UserError(
            f"N = {N} is more than the {trainable} labeled rows of {cell.dataset} "
            "that are not test rows.\nLower N" + (", or lower test_size." if not summary.test else ".")
        )
    if least > N:
        raise UserError(
            f"N = {N} is too few for {k} classes with model = {setup.model}. Raise N to at least {least}."
        )
    rarest = max(1, min(filter(None, summary.counts)) * trainable // labeled)
    if cell.labels_drawn == "by_class" and k * rarest < N:
        raise UserError(
            f"N = {N} is too many for labels_drawn = by_class: the rarest class of {cell.dataset} has "
            f"{rarest} rows that are not test rows. Lower N to {k * rarest}."
        )
    pool = resolution.pool_size(summary.unlabeled + trainable - N, summary, cell.pool_outside)
    if pool < M:
        parts = f": {summary.unlabeled} unlabeled and {trainable - N} with hidden labels"
        if summary.withheld:
            parts = f" with pool_outside = {cell.pool_outside:g}"
        raise UserError(
            f"M = {M} is more than the pool of {cell.dataset} at N = {N}, which has {pool} rows{parts}.\n"
            "Lower M, or set M: all."
        )


def warnings_of(setup: Setup) -> list[str]:
    cell, summary = setup.cell, setup.summary
    warnings = []
    for name, used, asked in zip("NM", (setup.N, setup.M), setup.asked, strict=True):
        if used < asked:
            warnings.append(
                f"{cell.dataset} is smaller than another data set, and its {name} is at most {used:,}."
            )
    if len(setup.experiment.values("algorithm")) == 1 and (idle := _idle_settings(setup)):
        warnings.append(
            f"{idle[0]} has no effect, as algorithm: {cell.algorithm} makes its own choices. "
            "Remove one of the two."
        )
    test_share = summary.test_rows(cell.test_size) / sum(summary.counts)
    if absent := [name for name, count in zip(summary.classes, summary.counts, strict=True) if not count]:
        warnings.append(f"The classes {absent} occur only among the test rows, so no model can predict them.")
    elif not (summary.test or summary.scoring) and min(summary.counts) * test_share < 2:
        warnings.append("The rarest class has under two test rows a trial, so its recall says little.")
    return warnings


def _idle_settings(setup: Setup) -> list[str]:
    """Those that were changed, although an algorithm with its own model or loop does not read them."""
    if setup.estimator.own_model:
        usual = ["model", "model_options", "lam", "threshold", "max_iterations"]
    elif setup.estimator.needs_network:
        usual = ["lam", "threshold", "max_iterations", "class_shares"]
    else:
        return []
    read = {*setup.estimator.setting_names(), *getattr(setup.algorithm, "options", ())}
    return [
        name
        for name in usual
        if name not in read and getattr(setup.cell, name) not in (Cell.model_fields[name].default, 0)
    ]
