# Edit this file and run again: only what has changed is computed.
# docs/reference/config.md lists every setting.

seed: 0
device: auto            # auto | cpu | cuda
shard_minutes: auto     # how long one job should be

experiments:
  demo:                 # its results go in results/demo/
    title: Tensor against random initialization
    d: 20               # input size
    K: 5                # hidden neurons
    # A list is an axis of the cube.
    M: [0, 400, 1600]   # unlabeled samples; 0 is the control
    N: [200, 300, 400]  # labeled samples
    lam: [0.5, 0.8]     # λ, the weight of the labeled term
    delta_tilde: 1.0    # δ̃, the standard deviation of unlabeled inputs
    init: [tensor, random]  # also near_truth, supervised
    trials: 20
    # eta: auto         # step size
    # history: true     # also record the error as training goes
