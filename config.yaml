# Edit this file and run again: only what has changed is computed.
# docs/reference/config.md lists every setting. A list is swept, and becomes an axis of the results.

seed: 0
device: auto            # auto | cpu | cuda
shard_minutes: auto     # how long one job should be

experiments:
  clusters:             # its results go in results/clusters/
    title: When does unlabeled data help?
    # A small part of the study `when`: two classes, whose inputs form two clusters or none.
    inputs: [isotropic, mixture]
    separation: 1       # how far each cluster lies from the middle
    N: [10, 20, 60]     # labeled samples
    M: [0, 500]         # unlabeled samples; 0 is the control
    trials: 30
    metric: excess_risk
    # The network.
    d: 30               # input size
    K: 2                # hidden neurons
    activation: sigmoid
    labels: binary
    weight_bound: 1
    # Its training.
    init: random
    init_scale: 0.01
    pseudo_labels: hard
    batches: full
    steps: 5
    warmup: 1
    tol: 0
    # Self-training and the control each take their own best combination of these four.
    eta: [0.3, 1, 3]    # step size
    lam: [0.05, 1]      # λ, the weight of the labeled samples; 1 ignores the unlabeled ones
    max_iterations: [1, 4, 20]
    weight_decay: [0.03, 0.3]

  demo:
    title: Does unlabeled data help to recover a network's weights?
    # The first paper's setting, from its tensor initialization and from a random one.
    d: 20
    K: 5
    M: [0, 400, 1600]
    N: [200, 300]
    lam: [0.5, 0.8]
    delta_tilde: 1.0    # δ̃, the standard deviation of unlabeled inputs
    init: [tensor, random]  # also near_truth, supervised
    trials: 10
    # history: true     # also record the error as training goes
