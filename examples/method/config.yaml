experiments:
  bench:
    task: classification
    title: A new method on digits
    dataset: digits     # or mnist, which takes minutes a fit
    N: [2*classes, 5*classes]
    algorithm: [supervised, online_pseudo_label, mean_teacher, noisy_student, fixmatch, softmatch, "sharpen:Sharpen"]
    model_options: {steps_per_epoch: 25}
    history: true
    trials: 5

tables:
  main: {rows: algorithm, columns: N, reference: fixmatch, names: {"sharpen:Sharpen": Ours}, percent: true}
