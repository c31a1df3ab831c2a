"""The command of every rule: `python -m selftrain.pipeline.jobs RULE FILE`.

A job does what its run's work list says. If the run has a warm process with the job's libraries, that does
the work, so this module imports nothing more until it knows.
"""

import marshal
import os
import signal
import socket
import sys

WARM_ADDRESS = "SELFTRAIN_WARM"


def hand_over(address: str) -> None:
    """Have the warm process do the job, and exit as it does. Returns only if there is no such process."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(f"\0{address}")
            socket.send_fds(connection, [b"."], [1, 2])
            connection.sendall(marshal.dumps((os.getcwd(), dict(os.environ), sys.argv[1:])))
            has_started = connection.recv(1)
        except OSError:
            return
        except KeyboardInterrupt:
            sys.exit("interrupted")
        if has_started:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job gets it too, and has the last word
            status = connection.recv(1)
            sys.exit(status[0] if status else "error: The job was killed, perhaps for lack of memory.")


if __name__ == "__main__":
    if address := os.environ.pop(WARM_ADDRESS, ""):
        hand_over(address)

    from selftrain.pipeline.jobs.job import main

    main()
