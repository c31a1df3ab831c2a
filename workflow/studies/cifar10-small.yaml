# Figures 1, 10 and 11 of Zhang et al., at a size that two cores finish within an hour.
# The paper has 50,000 labels, up to 500,000 further images, a WRN-28-10 and 39,200 steps: see cifar10-500k.
# Here 1,000 training images keep their labels, and the others are the pool.

seed: 0
experiments:
  cifar10-small-pool:
    title: CIFAR-10 with 1,000 labels
    task: classification
    dataset: cifar10    # downloaded once (163 MB); or a folder that holds it
    N: 1000
    M: [2000, 5000, 12000, 49000]
    # The paper's method: one round of the likeliest labels, all rows weighing alike, with crops and mirroring.
    # noisy_student trains on strong views. Each is measured against a labeled-only control with its own views.
    algorithm: [weighted, noisy_student]
    class_shares: free
    max_iterations: 1
    model: cnn
    model_options: {width: 16, epochs: 20, steps_per_epoch: 125, crop_padding: 4, flip: true}
    trials: 3
