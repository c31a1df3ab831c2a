# The `paper` study with 20 trials. They are its first 20, so a later `selftrain run paper` reuses them.
# The verdicts go in results/claims.csv; see docs/findings/paper.md. The claims find their cubes by these names.

seed: 0
experiments:
  paper-quick-scaling: &scaling
    title: Error and rate against unlabeled samples (Figures 5 and 6)
    init: near_truth
    M: [0, 500, 700, 1000, 1500, 2500, 5000]
    N: [250, 300, 350, 400]
    eta: 10
    trials: 20
  paper-quick-scaling-steps:
    <<: *scaling
    title: Figures 5 and 6 at other step sizes
    N: [300]
    eta: [1.43, 2.5, 5, 10, 15]
    trials: 20
  paper-quick-supervised:
    <<: *scaling
    title: Plain supervised training at each step size
    M: 0
    lam: 1
    eta: [0.5, 1, 2, 3, 5, 7, 10, 15]

  paper-quick-spread: &spread
    title: Rate against the spread of unlabeled inputs (Figure 7)
    init: near_truth
    M: 1000
    N: 300
    delta_tilde: [0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 3]
    eta: 5
    trials: 20
  paper-quick-spread-steps:
    <<: *spread
    title: Figure 7 at other step sizes
    delta_tilde: [0.25, 0.5, 1, 1.25, 1.5, 2]
    eta: [1.43, 2.5, 5, 10]
    trials: 20

  paper-quick-weight: &weight
    title: Error against the weight of the labeled term (Figure 8)
    init: near_truth
    M: 3000
    N: [200, 300, 400, 500]
    lam: [0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99]
    eta: 20
    trials: 20
  paper-quick-weight-steps:
    <<: *weight
    title: Figure 8 at other step sizes, and without unlabeled data
    M: [0, 3000]
    eta: [5, 10, 20]
    trials: 20

  paper-quick-phase: &phase
    title: Labels needed to recover the teacher (Figure 9)
    init: near_truth
    d: [20, 25, 30, 35, 40, 45, 50]
    M: [0, 1000]
    N: [200, 250, 300, 350, 400, 450, 500, 550, 600, 650, 700, 750, 800]
    eta: 30
    trials: 20
  paper-quick-phase-steps:
    <<: *phase
    title: Figure 9 at other step sizes
    d: [20, 35, 50]
    M: 1000
    eta: [20, 25, 30]
  paper-quick-phase-supervised:
    <<: *phase
    title: Figure 9 for plain supervised training
    M: 0
    lam: 1
    eta: [15, 20, 25, 30]

  paper-quick-limit:
    title: Theorem 1's convergence point, with fresh and frozen pseudo-labels
    init: near_truth
    M: 3000
    N: [300, 3000]
    lam: 0.5
    relabel: [true, false]
    eta: 5
    max_iterations: 300
    trials: 20
  paper-quick-noise:
    title: Noisy labels, with fresh and frozen pseudo-labels
    init: near_truth
    M: [0, 1000]
    N: 300
    noise: [0, 0.5, 2]
    relabel: [true, false]
    eta: [2.5, 5]
    trials: 20
  paper-quick-noise-supervised:
    title: Noisy labels, for plain supervised training
    init: near_truth
    M: 0
    N: 300
    lam: 1
    noise: [0, 0.5, 2]
    eta: [2.5, 5]
    trials: 20

  paper-quick-tensor-error:
    title: The error of tensor initialization
    M: 0
    N: [300, 600, 1000, 1500, 2500, 4000]
    init_rounds: [0, 5]
    max_iterations: 1       # only initial_error is of interest
    trials: 20
  paper-quick-tensor-success:
    title: Training from a tensor start and from a random one
    init: [tensor, random]
    M: 1000
    N: [300, 600, 1000, 1500]
    eta: [5, 10]
    tol: 1e-5               # at 1e-4, the stopping rule alone leaves an error near 0.01
    trials: 20

  paper-quick-sigmoid:
    title: Sigmoid, with squared loss and with cross-entropy (Appendix J)
    init: near_truth
    activation: sigmoid
    labels: [real, binary]
    M: [0, 1000]
    N: 300
    eta: [20, 80]
    trials: 20
  paper-quick-signed:
    title: A top layer of signs (Appendix K)
    init: near_truth
    signed: true
    M: [0, 500, 5000]
    N: 300
    eta: [5, 10]
    trials: 20
