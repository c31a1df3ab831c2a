"""Sizes on which planning and the stages must agree."""

MOST_CONFUSED = 100  # classes, beyond which a unit stores no confusion matrix
CONFIDENCES = (0.0, 0.6, 0.7, 0.8, 0.9, 0.95)  # from which a unit counts the test rows that it would accept
RANDOM_SHARE = 0.25  # of the rows that `selftrain label` asks for
WIDE = 300  # features, beyond which rows are taken for pixels, words or an embedding
MOST_CATEGORIES = 32  # of one column; the rarest ones are merged
MOST_WORDS = 2000  # of one column of free text; the rarest ones are left out

# `two_gaussians`: equally likely classes with means ±2e₁ and unit covariance.
GAUSSIAN_INPUTS = 20
GAUSSIAN_MEAN = 2.0
GAUSSIAN_POOL = 200_000  # what `M: all` means; there is no end to the rows
GAUSSIAN_TEST = 10_000  # unless `test_size` is a count


def held_out(labeled: int, test_size: float) -> int:
    """The number of test rows: `test_size` is a share if below 1, and else a count."""
    return max(1, round(test_size * labeled)) if test_size < 1 else int(test_size)
