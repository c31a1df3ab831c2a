experiments:
  curriculum:
    task: classification
    title: Curriculum labeling on digits
    dataset: digits
    N: 50
    M: [0, 400, 1200]
    algorithm: [weighted, "curriculum:curriculum"]
    algorithm_options: {rounds: 4}
    trials: 5
