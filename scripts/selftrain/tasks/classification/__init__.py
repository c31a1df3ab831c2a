"""Self-training of classifiers on real data."""
