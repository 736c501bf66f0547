"""The real command, with a fault at its Nth file operation in the repository.

    python faulty_guards.py FAULT N ARGUMENT...

With N = 0 nothing goes wrong, and the last line of standard error says how many there were.
"""

import errno
import os
import signal
import sys

from guards.cli.main import run

fault, chosen = sys.argv[1], int(sys.argv[2])
root = os.getcwd()
seen = 0


def hook(event, arguments):
    global seen
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if not (writes or event in ("os.rename", "os.remove", "os.mkdir", "os.chmod", "os.rmdir")):
        return
    if not str(arguments[0]).startswith(root):
        return
    seen += 1
    if fault == "disk-stays-full" and writes and 0 < chosen <= seen:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if seen == chosen and fault == "write-fails":
        raise OSError(errno.EIO, os.strerror(errno.EIO))
    if seen == chosen and fault.startswith("SIG"):
        os.kill(os.getpid(), getattr(signal, fault))


sys.addaudithook(hook)
status = run(sys.argv[3:])
print(seen, file=sys.stderr)
sys.exit(status)
