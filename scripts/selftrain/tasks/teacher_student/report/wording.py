"""The teacher–student task in plain words."""

import pandas as pd
import xarray as xr

from selftrain.stats import cubes
from selftrain.tasks.teacher_student.settings import CLUSTERED

PHRASES = {
    "inputs": {
        "isotropic": "unclustered inputs",
        "mixture": "clustered inputs",
        "spiked": "stretched inputs",
        "power_law": "power-law inputs",
    },
    "init": {
        "tensor": "tensor initialization",
        "random": "random initialization",
        "supervised": "supervised initialization",
    },
}

TERMS = {
    "clustered inputs, mixture": "data that forms two clouds of points",
    "unclustered inputs, isotropic": "data that forms one round cloud",
    "stretched inputs, spiked": "one cloud of points, stretched in one direction",
    "power-law inputs, power_law": "one cloud of points, whose widths fall from each coordinate to the next",
    "pool": "the unlabeled data",
    "excess risk": "the model's error rate, less that of the best possible classifier",
    "relative error": "the distance from the learnt weights to the true ones, as a share of their size",
    "generalization error": "the mean squared difference between the learnt and the true network's outputs",
    "convergence rate": "the factor by which each round shrinks the change in the weights",
    "init": "how the weights that training starts from are chosen",
    "tensor initialization": "starting weights that are estimated from moments of the labeled data",
    "supervised initialization": "starting weights that are trained on the labeled data",
    "near_truth": "starting weights that lie near the true ones",
    "init_radius": "how far such a start is from the true weights",
    "init_rounds": "the rounds that refine a tensor initialization",
    "init_scale": "the size of random starting weights",
    "d": "the number of features of a sample",
    "K": "the number of the true network's hidden neurons",
    "student_width": "the number of the learnt network's hidden neurons",
    "weight_bound": "the largest size of a true weight",
    "signed": "whether a neuron may count against the output",
    "activation": "the function that each neuron applies",
    "δ, delta": "the scale of the labeled inputs",
    "noise": "the standard deviation of the errors in the labels",
    "separation": "how far each cluster lies from the middle",
    "alignment": "how well the clusters line up with the classes, from 0 to 1",
    "spectrum_decay": "how fast the widths of power-law inputs fall",
    "shift": "how far the unlabeled inputs are moved from the labeled ones",
    "η, eta, eta_used": "the step size of gradient descent",
    "β, beta": "the momentum of gradient descent",
    "lam_used": "the value that a rule for λ gives",
    "steps": "the gradient steps in each round",
    "batches": "whether a step uses all the samples, or a part of them",
    "weight_decay": "how strongly each step shrinks the weights",
    "warmup": "the rounds on labeled data alone that come first",
    "tol": "the change in the weights below which training stops",
    "relabel": "whether the unlabeled data is labeled anew in each round",
    "pseudo_labels, pseudo-labels, hard labels": (
        "the model's own guesses on unlabeled data, rounded to a class (hard) or not (soft)"
    ),
    "threshold": "how sure the model must be of a guess to train on it",
    "blew up, blow up, blown-up": "ended at over ten times the error that it started with",
}


def with_phrases(cube: xr.Dataset) -> xr.Dataset:
    axes = PHRASES.keys() & cube.dims
    return cube.assign_coords({axis: cube[axis].assign_attrs(phrases=PHRASES[axis]) for axis in axes})


def why_no_gain(cube: xr.Dataset, cells: pd.DataFrame) -> str:
    """Why unlabeled data may have made no difference in these cells, and what to try."""
    given = cubes.settings(cube).get("inputs", "isotropic")
    kinds = set(cells["inputs"]) if "inputs" in cells else set(pd.Series(given))
    if kinds <= {"isotropic", "power_law"}:
        reason = "No difference is expected with unclustered inputs, which say nothing about the labels."
        if set(pd.Series(given)).isdisjoint(CLUSTERED):
            return f"{reason} Try `inputs: mixture` with few labels, as `selftrain run when` does."
        return f"{reason} To see how much structure a gain needs, sweep separation or alignment."
    return (
        "A gain needs inputs that spread along the direction between the classes, and too few labels to find "
        "it. Where there is none, try a smaller N, `pseudo_labels: hard`, or more trials."
    )
