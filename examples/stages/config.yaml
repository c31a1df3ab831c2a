experiments:
  moons:
    task: moons:Moons
    title: Self-training on two moons
    N: [4, 16]
    M: [0, 300, 900]
    trials: 10
    higher_is_better: [accuracy]
    unit_seconds: 0.03
