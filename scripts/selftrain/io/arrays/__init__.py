"""Arrays: NumPy's formats, pickles, IDX and CIFAR-10."""
