experiments:
  gaussians:
    task: gaussians:trial
    title: Self-training on two Gaussians
    N: [5, 20]
    M: [0, 100, 1000]
    trials: 30
    higher_is_better: [cosine]
    unit_seconds: 0.002
