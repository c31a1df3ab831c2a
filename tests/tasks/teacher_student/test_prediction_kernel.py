import numpy as np
import pytest

from selftrain.tasks.teacher_student.prediction_kernel import BLOCK, compared


@pytest.mark.parametrize("is_sigmoid", [True, False])
@pytest.mark.parametrize("size", [1e-9, 1, 3])
def test_it_agrees_with_float64_however_small_the_student(is_sigmoid, size):
    rng = np.random.default_rng(0)
    points, teacher = rng.normal(size=(7, 4 * BLOCK)), rng.normal(size=(4, 2))
    students, signs = size * rng.normal(size=(5, 7, 3)), rng.choice([-1.0, 1.0], (5, 3))

    def output(w, top):
        z = w.T @ points[: len(w)]
        return top @ (np.tanh(z / 2) / 2 if is_sigmoid else np.maximum(z, 0)) / len(top)

    truth = output(teacher, np.ones(2))
    g = np.array([output(*student) for student in zip(students, signs, strict=True)])
    expected = ((g - truth) ** 2).mean(axis=1), (2 * abs(truth) * ((g > 0) != (truth > 0))).mean(axis=1)
    together = compared(points, teacher, np.ones(2), students, signs, is_sigmoid)
    np.testing.assert_allclose(together, expected, rtol=1e-5)
    alone = compared(points, teacher, np.ones(2), students[3:4], signs[3:4], is_sigmoid)
    assert alone.ravel().tolist() == together[:, 3].tolist()


def test_opposed_neurons_that_are_nearly_saturated_keep_their_sign():
    points = np.linspace(5, 6.5, BLOCK)[None]
    students = np.array([[[2.02, -2.0]], [[2.0, -2.02]]])
    _, excess = compared(
        points, np.full((1, 1), 99.0), np.ones(1), students, np.ones((2, 2)), is_sigmoid=True
    )
    assert excess.tolist() == [0, 1]
