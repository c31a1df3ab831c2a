"""One round of `selftrain label`: take in the labels, score a model, and ask for the next rows."""
