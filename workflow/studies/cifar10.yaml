# CIFAR-10 with 4,000 labels; the other training images are the pool. Meant for a GPU.
# Nothing is downloaded: unpack the Python or the binary version, and set `dataset` to its folder.

seed: 0
experiments:
  cifar10:
    title: CIFAR-10 with 4,000 labels
    task: classification
    dataset: data/cifar-10-batches-py   # its test_batch is the test set
    N: 4000
    M: [4000, 10000, 20000, 46000]
    model: cnn
    model_options: {width: 64, epochs: 50, steps_per_epoch: 196, batch_size: 256}
    class_shares: free
    max_iterations: 1
    trials: 3
