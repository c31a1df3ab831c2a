"""The variables of a classification cube."""

from selftrain.core.task import SELF_TRAINING_AXES, Variable


def _score(words: str, baseline: str, *dims: str) -> Variable:
    return Variable(words, dims=dims, attrs={"better": "higher", "baseline": baseline, "valid_max": 1})


SCORES = {
    "accuracy": _score("accuracy", "baseline_accuracy"),
    "balanced_accuracy": _score("balanced accuracy", "baseline_balanced_accuracy"),
    "recall": _score("recall", "baseline_recall", "class"),
    "baseline_accuracy": Variable("labeled-only accuracy"),
    "baseline_balanced_accuracy": Variable("labeled-only balanced accuracy"),
    "baseline_recall": Variable("labeled-only recall", dims=("class",)),
    "teacher_accuracy": Variable("accuracy of the first teacher"),
    "accuracy_gain_se": Variable("standard error of the gain in accuracy, over test rows"),
    "balanced_accuracy_gain_se": Variable("standard error of the gain in balanced accuracy, over test rows"),
    "disagreement": Variable("share of the pool on which the two models disagree"),
    "iterations": Variable("rounds of relabeling", dtype="int32"),
    "rate": Variable("convergence rate", attrs={"better": "lower"}),
}


ON_THE_POOL = {
    "pool_accuracy": _score("accuracy on the pool", "baseline_pool_accuracy"),
    "baseline_pool_accuracy": Variable("labeled-only accuracy on the pool"),
    "pool_accuracy_gain_se": Variable("standard error of the gain in accuracy on the pool, over test rows"),
    "share_shift": Variable("χ² divergence of the pool's class shares from the labels'"),
}


LOGISTIC = {
    "logistic_accuracy": Variable("accuracy of labeled-only logistic regression"),
    "logistic_balanced_accuracy": Variable("balanced accuracy of labeled-only logistic regression"),
    "logistic_pool_accuracy": Variable("accuracy on the pool of labeled-only logistic regression"),
}


CONFUSION = {
    "confusion": Variable(
        "test rows by true and predicted class", dims=("class", "predicted"), dtype="float32"
    ),
    "baseline_confusion": Variable(
        "test rows by true and predicted class, labeled-only", dims=("class", "predicted"), dtype="float32"
    ),
}


def _by_confidence(words: str) -> Variable:
    return Variable(words, dims=("confidence",), dtype="float32")


ACCEPTANCE = {
    "accepted": _by_confidence("test rows with at least this confidence"),
    "accepted_right": _by_confidence("right ones among them"),
    "baseline_accepted": _by_confidence("test rows with at least this confidence, labeled-only"),
    "baseline_accepted_right": _by_confidence("right ones among them, labeled-only"),
}


def _history(words: str, of: str) -> Variable:
    return Variable(words, dims=("iteration",), attrs={"history_of": of, "better": "higher", "valid_max": 1})


HISTORY = {"accuracy_history": _history("accuracy during training", "accuracy")}
OF_PSEUDO_LABELS = {
    "pseudo_label_accuracy": _history("accuracy of the kept pseudo-labels", "pseudo_label_accuracy"),
    "share_kept": _history("share of the pool that is kept", "share_kept"),
}


def _by_iteration(words: str, **attrs: str) -> Variable:
    return Variable(words, dims=("iteration",), attrs=attrs)


BOUNDS = {
    "risk": _by_iteration("risk"),
    "validation_risk": _by_iteration("risk on the validation rows"),
    "m": _by_iteration("randomly labeled rows"),
    "clean_error": _by_iteration("training error on the other rows"),
    "random_error": _by_iteration("training error on the randomly labeled rows"),
    "certificate": _by_iteration("certificate", bound="proved"),
    "theorem1_bound": _by_iteration("Theorem 1, true labels", bound="proved"),
    "theorem2_bound": _by_iteration("Theorem 2, true labels", bound="proved"),
    "theorem1_pseudo": _by_iteration("Theorem 1, pseudo-labels", bound="claimed"),
    "theorem2_pseudo": _by_iteration("Theorem 2, pseudo-labels", bound="claimed"),
    "one_step_bound": _by_iteration("one-step bound", bound="claimed"),
    "epsilon_used": Variable("ε of Assumption 2"),
    "best_error": Variable("the bound with true labels E*"),
    "certified_error": Variable("certificate of the last model"),
}


_COLLAPSED = (
    "The class {0!r} collapsed in some trials: it got under a tenth of its share of the "
    "pseudo-labels. `class_shares: estimated` prevents that."
)


DESCRIBED = {
    **SELF_TRAINING_AXES,
    **SCORES,
    **ON_THE_POOL,
    **LOGISTIC,
    **CONFUSION,
    **ACCEPTANCE,
    **BOUNDS,
    **HISTORY,
    **OF_PSEUDO_LABELS,
    "collapsed": Variable("", dims=("class",), dtype="bool", note=_COLLAPSED),
    "label_noise": Variable("share of labels that are wrong"),
    "pool_outside": Variable("share of the pool from other classes"),
    "noise_ratio": Variable("noise ratio r", "$r$"),
    "lam_used": SELF_TRAINING_AXES["lam"],
    "N_used": SELF_TRAINING_AXES["N"],
    "M_used": SELF_TRAINING_AXES["M"],
    "test_ratio": Variable("Nadeau and Bengio's n_test/n_train"),
    "fixed_test": Variable("whether all trials have the same test rows"),
}
