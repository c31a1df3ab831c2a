"""A job as Snakemake sees it: `client.py ADDRESS RECEIPT`. A warm process does its work."""

import marshal
import os
import signal
import socket
import sys


def main() -> None:
    address, *arguments = sys.argv[1:]
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(f"\0{address}")
        socket.send_fds(connection, [b"."], [1, 2])
        connection.sendall(marshal.dumps((os.getcwd(), dict(os.environ), arguments)))
        started = connection.recv(1)
    except OSError:
        started = b""
    except KeyboardInterrupt:
        sys.exit("interrupted")
    if not started:
        os.execv(sys.executable, [sys.executable, "-P", "-m", "selftrain.pipeline.jobs.job", *arguments])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the job gets it too, and has the last word
    status = connection.recv(1)
    sys.exit(status[0] if status else "error: The job was killed, perhaps for lack of memory.")


if __name__ == "__main__":
    main()
