# Fashion-MNIST with a small CNN and the method of Zhang et al. (plain argmax, one round).

seed: 0
experiments:
  fashion-mnist:
    title: Fashion-MNIST with 1,000 labels
    task: classification
    dataset: fashion-mnist   # downloaded once (30 MB); or a folder with the four IDX files
    N: 1000
    M: [2000, 8000, 32000]
    model: cnn
    class_shares: free
    max_iterations: 1
    trials: 3
