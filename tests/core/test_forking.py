import os
import signal
import time

import pytest

from selftrain.core.parallel import results_of


def test_results_keep_their_order_and_come_from_several_processes():
    def call(number):
        return lambda: (time.sleep(0.05), number, os.getpid())[1:]

    numbers, processes = zip(*results_of(list(map(call, range(40))), 3), strict=True)
    assert numbers == tuple(range(40)) and 1 < len(set(processes)) <= 3


@pytest.mark.parametrize(
    ("fault", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: os.kill(os.getpid(), signal.SIGKILL), ChildProcessError)],
)
def test_a_helpers_failure_is_raised(tmp_path, fault, error):
    parent = os.getpid()

    def call():
        if os.getpid() != parent:
            (tmp_path / "reached").touch()
            fault()
        while not (tmp_path / "reached").exists():
            time.sleep(0.01)

    with pytest.raises(error):
        results_of([call, call], 2)
