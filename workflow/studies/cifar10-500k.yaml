# The image experiment of Zhang et al. (§4.2; Figures 1, 10 and 11): all CIFAR-10 labels, and the 500,000
# Tiny Images that Carmon et al. selected. It is for those who hold that file, and needs GPUs.
# This study has not been run in full.

seed: 0
experiments:
  cifar10-500k:
    title: CIFAR-10 with up to 500,000 unlabeled images
    task: classification
    dataset: data/cifar-10-batches-py   # or cifar10, which is downloaded
    unlabeled: data/ti_500K_pseudo_labeled.pickle   # its own labels are not used
    N: all
    M: [50000, 100000, 200000, 300000, 400000, 500000]
    lam: proportional
    model: wrn-28-10    # 200 epochs of 196 steps at batch 256, whatever M is
    class_shares: free
    max_iterations: 1
    trials: 1
