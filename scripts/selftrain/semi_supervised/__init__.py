"""Self-training of classifiers, as a library. The stages, `export` and `SelfTrainer` all call it."""
