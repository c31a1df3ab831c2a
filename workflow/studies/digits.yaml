# scikit-learn's 1,797 handwritten digits: what does unlabeled data add to a few labels?
# It needs no download, and takes under a minute.

seed: 0
experiments:
  digits:
    title: Handwritten digits with 50 labels
    task: classification
    dataset: digits
    test_size: 500
    N: 50                           # the other rows join the pool with their labels hidden
    M: [0, 75, 150, 300, 600, 1200]
    model: lda                      # with shrinkage 0.5
    class_shares: labeled           # `free` is plain argmax
    trials: 30
