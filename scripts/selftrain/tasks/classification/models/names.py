"""The built-in models. Imports nothing heavy, as planning reads it."""

NEURAL = ("mlp", "cnn", "wrn-28-10")
CLASSICAL: dict[str, tuple[str, dict]] = {  # scikit-learn's class, and the options that differ from its own
    "lda": ("sklearn.discriminant_analysis:LinearDiscriminantAnalysis", {"solver": "lsqr", "shrinkage": 0.5}),
    "logistic": ("sklearn.linear_model:LogisticRegression", {"max_iter": 300}),
    "least_squares": ("sklearn.linear_model:RidgeClassifier", {}),
}
