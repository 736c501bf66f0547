"""The entry point, which turns errors into exit statuses.

Everything else is imported inside `run`, so that Ctrl-C during the imports prints no traceback.
"""

import gc
import os
import sys
from contextlib import suppress

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main() -> None:
    # A check builds one model and ends, so collecting cycles would only cost time.
    gc.disable()
    status = run(sys.argv[1:])
    # Skip the interpreter's slow teardown. All output is flushed as it is written.
    os._exit(status)


def cargo_main() -> None:
    """`cargo guards ARGS` runs `cargo-guards guards ARGS`."""
    if sys.argv[1:2] == ["guards"]:
        del sys.argv[1]
    main()


def run(arguments: list[str]) -> int:
    _prepare_streams()
    try:
        return _run_command(arguments)
    except KeyboardInterrupt:
        from guards.edit.signals import written
        from guards.words import count

        message = "interrupted"
        if written:
            files = count(len(written), "file")
            message += f" after the fix had written {files}, which stay changed"
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)
        return _INTERRUPTED


def _run_command(arguments: list[str]) -> int:
    import click

    from guards.cli import output
    from guards.cli.group import cli
    from guards.errors import CannotRun, Unreadable

    try:
        return int(cli.main(arguments, "guards", standalone_mode=False) or 0)
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        return 2
    except click.Abort:
        raise KeyboardInterrupt from None
    except output.PipeClosed:
        return _PIPE_CLOSED
    except (CannotRun, Unreadable, OSError) as error:
        output.warn(f"error: {error}")
        return 2


def _prepare_streams() -> None:
    """Sets UTF-8 and LF on every system, and discards output to a stream that is closed."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
        setattr(sys, name, stream)
