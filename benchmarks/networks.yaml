# The methods for networks with few labels: `selftrain run benchmarks/networks.yaml`.

seed: 0
experiments:
  mnist: &mnist
    task: classification
    dataset: mnist
    N: 40
    algorithm: [supervised, online_pseudo_label, mean_teacher, noisy_student, fixmatch, softmatch]
    trials: 3
  fashion-mnist:
    <<: *mnist
    dataset: fashion-mnist
    N: 100
    algorithm: [supervised, noisy_student, fixmatch, softmatch]
    model_options: {flip: true}
  fashion-aligned:
    <<: *mnist
    dataset: fashion-mnist
    N: 100
    algorithm: [supervised, fixmatch]
    threshold: 0.8
    algorithm_options: {align: true}
    model_options: {flip: true}
  cifar10:
    <<: *mnist
    dataset: cifar10
    N: 1000
    algorithm: [supervised, noisy_student]
    model_options: {flip: true, width: 24, steps_per_epoch: 150}

tables:
  methods: {rows: algorithm, columns: experiment, reference: supervised, percent: true}
