"""The real command, with a fault at its Nth file operation in the repository.

    python faulty_guards.py FAULT N ARGUMENT...

With N = 0 nothing goes wrong, and the last line of standard error lists the operations.
"""

import errno
import os
import signal
import sys

FAULTS = "SIGKILL", "SIGINT", "SIGTERM", "write-fails", "disk-stays-full"


def add_fault(root, fault, chosen):
    """For the rest of this process. Returns the list of operations, which grows."""
    steps = []

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if not (writes or event in ("os.rename", "os.remove", "os.mkdir", "os.chmod", "os.rmdir")):
            return
        if not str(arguments[0]).startswith(root):
            return
        steps.append(event)
        if fault == "disk-stays-full" and writes and 0 < chosen <= len(steps):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if len(steps) == chosen and fault == "write-fails":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        if len(steps) == chosen and fault == "SIGKILL":
            # Windows ends the process at once, whatever the number.
            os.kill(os.getpid(), 9)
        elif len(steps) == chosen and fault.startswith("SIG"):
            signal.raise_signal(getattr(signal, fault))

    sys.addaudithook(hook)
    return steps


if __name__ == "__main__":
    from guards.cli.main import run

    steps = add_fault(os.getcwd(), sys.argv[1], int(sys.argv[2]))
    status = run(sys.argv[3:])
    print(*steps, file=sys.stderr)
    sys.exit(status)
