# The methods for networks on CIFAR-10, with 40, 250 and 4,000 labels. It is meant for a GPU.
# This study has not been run in full.

seed: 0
experiments:
  cifar10:
    title: Methods on CIFAR-10
    task: classification
    dataset: cifar10    # downloaded once (163 MB); or a folder that holds it
    N: [4*classes, 25*classes, 400*classes]
    labels_drawn: by_class
    algorithm: [supervised, online_pseudo_label, mean_teacher, noisy_student, fixmatch, softmatch]
    algorithm_options: {unlabeled_ratio: 7}
    model: cnn
    model_options: {width: 128, epochs: 50, steps_per_epoch: 500, batch_size: 64, average: 0.999, flip: true}
    history: true
    trials: 3

tables:
  methods:
    rows: algorithm
    columns: N
    reference: fixmatch
    percent: true
    names:
      supervised: Labeled only
      online_pseudo_label: Pseudo-Label (Lee)
      mean_teacher: Mean Teacher
      noisy_student: Noisy Student
      fixmatch: FixMatch
      softmatch: SoftMatch
