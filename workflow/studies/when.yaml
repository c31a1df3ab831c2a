# When does unlabeled data help, against a control that is tuned too? See docs/findings/when.md.
# The first experiment is the reference point. Each other one changes one thing about it.
seed: 0
experiments:
  when-inputs: &reference
    title: The kind of inputs, and of pseudo-labels
    inputs: [isotropic, power_law, spiked, mixture]
    pseudo_labels: [soft, hard]
    d: 30
    K: 2
    N: 20
    M: [0, 500]
    weight_bound: 1
    activation: sigmoid
    labels: binary
    init: random
    init_scale: 0.01
    batches: full
    steps: 5
    tol: 0
    metric: excess_risk
    trials: 200
    # Each arm takes its own best combination of these five.
    eta: [0.3, 1, 3]
    lam: [0.05, 0.5, 1]
    max_iterations: [1, 4, 20]
    weight_decay: [0, 0.03, 0.3]
    warmup: [0, 1]

  when-alignment:
    <<: *reference
    title: How well the clusters line up with the classes
    inputs: mixture
    alignment: [0, 0.5, 0.8, 1]

  when-separation:
    <<: *reference
    title: How far apart the clusters are
    inputs: mixture
    separation: [0.5, 1, 2, 4]

  when-shift:
    <<: *reference
    title: Unlabeled rows that are shifted towards one class
    inputs: mixture
    shift: [0, 1, 2, 4]

  when-labels:
    <<: *reference
    title: Labels for each dimension
    inputs: mixture
    N: [d/3, 2*d/3, 2*d, 6*d]

  when-pool:
    <<: *reference
    title: The number of unlabeled rows
    inputs: mixture
    M: [0, 10, 30, 100, 500]
