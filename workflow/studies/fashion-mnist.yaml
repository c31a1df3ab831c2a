# Fashion-MNIST with a small CNN and the method of Zhang et al. (plain argmax, one round).
# Nothing is downloaded. On Debian or Ubuntu: apt install dataset-fashion-mnist
# Elsewhere, set `dataset` to a folder with the four IDX files.

seed: 0
experiments:
  fashion-mnist:
    title: Fashion-MNIST with 1,000 labels
    task: classification
    dataset: /usr/share/datasets/fashion-mnist   # its t10k files are the test set
    N: 1000
    M: [2000, 8000, 32000]
    model: cnn
    class_shares: free
    max_iterations: 1
    trials: 3
