# "Why pseudo label based algorithm is effective?": its two algorithms, and whether its bounds hold.
# On two_gaussians the risk is exact. The verdicts go in results/claims.csv; see docs/findings/pseudo-label.md.
# The claims find their cubes by these names.

seed: 0
experiments:
  pseudo-label-gaussians: &gaussians
    title: Algorithm 2 from a teacher with error 0.25
    task: classification
    dataset: two_gaussians
    model: least_squares
    algorithm: randomized
    class_shares: free
    N: 2                # unused: the first teacher is given
    teacher_error: 0.25
    M: 200000
    noise_ratio: 0.5
    max_iterations: 8
    trials: 80
  pseudo-label-pool:
    <<: *gaussians
    title: Both algorithms against the size of the pool
    algorithm: [pseudo_label, randomized]
    M: [1000, 4000, 16000, 64000, 200000]
    trials: 10
  pseudo-label-teachers:
    <<: *gaussians
    title: Algorithm 2 from better and worse teachers
    teacher_error: [0.1, 0.25, 0.4]
    M: 10000
    trials: 200
  pseudo-label-assumption: &certify
    title: Assumption 2 on two Gaussians
    task: classification
    dataset: two_gaussians
    model: least_squares
    algorithm: certify
    N: 50000
    M: 0
    noise_ratio: [0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.95]
    trials: 20
  pseudo-label-certificate:
    <<: *certify
    title: The certificate on two Gaussians
    N: [200, 2000, 20000]
    noise_ratio: 0.5
    trials: 200

  pseudo-label-digits:
    title: Algorithm 2 on handwritten digits
    task: classification
    dataset: digits
    model: lda
    algorithm: randomized
    class_shares: free
    N: 200
    M: 1100
    max_iterations: 4
    trials: 80
  pseudo-label-digits-assumption:
    <<: *certify
    title: Assumption 2 on handwritten digits
    dataset: digits
    model: lda
    N: 1300
