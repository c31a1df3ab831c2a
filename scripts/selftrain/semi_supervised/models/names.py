"""The built-in models. Imports nothing heavy, as planning reads it."""

NEURAL = ("mlp", "cnn", "wrn-28-10")
CLASSICAL: dict[str, tuple[str, dict]] = {  # scikit-learn's class, and the options that differ from its own
    "lda": ("sklearn.discriminant_analysis:LinearDiscriminantAnalysis", {"solver": "lsqr", "shrinkage": 0.5}),
    "logistic": ("sklearn.linear_model:LogisticRegression", {"max_iter": 300}),
    "least_squares": ("sklearn.linear_model:RidgeClassifier", {}),
    "trees": ("sklearn.ensemble:ExtraTreesClassifier", {"n_estimators": 200}),
    "svm": ("sklearn.svm:SVC", {"C": 3.0}),
    "boosting": (
        "sklearn.ensemble:HistGradientBoostingClassifier",
        {"min_samples_leaf": 5, "early_stopping": False},
    ),
}
LINEAR = ("lda", "logistic", "least_squares")
BLEND = "blend"  # the labeled-only model of `algorithm: auto`
BLENDER = "selftrain.semi_supervised.models.blend:BlendLearner"
# Only a pickle could store these, so `train` fits its labeled-only model itself.
UNSTORED = ("trees", "svm", "boosting", BLEND)
