"""The words of a classifier's report."""

TERMS = {
    "M": "the number of unlabeled rows",
    "N": "the number of labeled rows that a trial trains on",
    "trial, trials": "one repetition, with a new random choice of the rows to train and to test on",
    "self-trained model": "the model that learns from the labels, and from its own guesses on unlabeled rows",
    "labeled-only model": "the same kind of model, trained on the labels alone",
    "balanced accuracy": "the mean over the classes of the share of their rows that is labeled rightly",
    "recall": "the share of a class's rows that is labeled rightly",
    "pool": "the unlabeled rows",
    "test rows": "labeled rows that are kept out of training, to score the model",
    "pseudo-labels": "the labels that the model itself gives to unlabeled rows",
    "class_shares": "the proportions in which the unlabeled rows are given their classes",
    "threshold": "how sure the model must be of a guess to train on it",
    "convergence rate": "the factor by which each epoch shrinks the training loss",
    "risk": "the share of rows that a model labels wrongly",
    "certificate": "a proved upper bound on the model's error",
    "vacuous": "no better than what guessing achieves",
    "teacher": "the model that gives the pseudo-labels",
    "noise_ratio, noise ratio": "the number of randomly labeled rows for each other row",
    "ε": "the training error that the bounds assume, when some of the labels are random",
    "E*": "the bound on the error that training with true labels would give",
}
