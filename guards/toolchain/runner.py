"""Running cargo on a scratch copy of a workspace."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from guards.cargo.local_graph import git_sources
from guards.cargo.model import Model
from guards.cargo.workspace import Workspace
from guards.errors import CannotRun
from guards.repo.git import environment_outside_hooks, find_program
from guards.toolchain.cargo_errors import (
    TIMED_OUT,
    Outages,
    crates_in_conflict,
    error_in,
    needs_network,
)
from guards.toolchain.personal_config import Launch, Launcher
from guards.toolchain.processes import kill
from guards.toolchain.scratch import ScratchWorkspace, scratch_prefix

DEFAULT_TIMEOUT = 600
# The release filter has already judged the MSRV and the age, with exceptions that cargo lacks.
_DISABLE_CARGO_FILTERS = {
    "CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS": "allow",
    "CARGO_RESOLVER_INCOMPATIBLE_PUBLISH_AGE": "allow",
}

# Called with the number of workspaces done, their total, and the one in progress.
Progress = Callable[[int, int, str], None]


class CargoOptions(NamedTuple):
    offline: bool = False
    jobs: int | None = None
    # The limit in seconds for each cargo call or build. None means the default for each.
    timeout: float | None = None


class Completed(NamedTuple):
    ok: bool
    stdout: str
    stderr: str
    # The lock as cargo left it.
    lock: bytes | None

    @property
    def error(self) -> str:
        return error_in(self.stderr)


class CargoRunner:
    """`run` may be called from several threads, each for another workspace."""

    def __init__(
        self, root: Path, options: CargoOptions, progress: Progress, *, is_fix: bool = True
    ) -> None:
        self._is_fix = is_fix
        self.progress = progress
        self.options = options
        self.calls = 0
        self._root = root
        self._mutex = threading.Lock()
        self._scratch: Path | None = None
        self._launcher: Launcher | None = None
        self._copy: ScratchWorkspace | None = None
        self._running: set[subprocess.Popen[bytes]] = set()
        self._is_stopped = False
        self._outages = Outages()

    def require(self) -> None:
        """Fails early where there is no cargo."""
        _ = self.program

    @cached_property
    def program(self) -> str:
        named = os.environ.get("CARGO")
        found = shutil.which(named) if named else find_program("cargo")
        if found:
            return os.path.abspath(found)
        missing = f"$CARGO is `{named}`, which is no program" if named else "it is not on PATH"
        raise CannotRun(
            f"this fix needs cargo, but {missing}. Install Rust (https://rustup.rs), "
            "or set $CARGO to cargo's path. `--dry-run` shows the plan without cargo."
        )

    @property
    def is_installed(self) -> bool:
        with suppress(CannotRun):
            return bool(self.program)
        return False

    @property
    def scratch(self) -> Path:
        """A temporary folder that lasts as long as the run."""
        with self._mutex:
            return self._make_scratch()

    def run(
        self,
        model: Model,
        workspace: Workspace,
        arguments: Sequence[str],
        lock: bytes | None,
        *,
        needs_registry: bool = True,
    ) -> Completed:
        """Runs `cargo ARGUMENTS` on the model's manifests, with `lock` as the lock file.

        `needs_registry` is False if the arguments replace every registry with a local folder.
        """
        with self._mutex:
            hang = self._outages.hang
            outage = self._outages.error_in(model, workspace, needs_registry)
            needs_cache = needs_registry or bool(git_sources(model, workspace))
        if hang:
            return Completed(False, "", hang, None)
        # After a network failure, try offline, since the cache may be enough.
        offline = ["--offline"] if self.options.offline or outage else []
        completed = self._call(model, workspace, [*arguments, *offline], lock, needs_cache)
        if completed.ok or crates_in_conflict(completed.error):
            return completed
        with self._mutex:
            error = outage if outage and needs_network(completed.error) else completed.error
            if error != outage:
                error = self._outages.add(model, workspace, error)
            return completed._replace(stderr=error)

    def _call(
        self,
        model: Model,
        workspace: Workspace,
        arguments: Sequence[str],
        lock: bytes | None,
        needs_cache: bool,
    ) -> Completed:
        command = [self.program, *arguments]
        with self._mutex:
            if self._is_stopped:
                raise KeyboardInterrupt
            copy = self._copy_of(model)
            lock_file = copy.lock_file(workspace)
            assert self._launcher is not None
            launch = self._launcher.launch(workspace, lock_file, needs_cache=needs_cache)
            if arguments[0] == "update":
                launch.variables.update(_DISABLE_CARGO_FILTERS)
                if not launch.states_retries:
                    # The index is up to date by now, and a git source gets one try.
                    launch.variables["CARGO_NET_RETRY"] = "0"
            command += [*launch.arguments, *copy.place(workspace)]
            lock_file.unlink(missing_ok=True)
            if lock is not None:
                lock_file.write_bytes(lock)
            process = self._start(command, launch)
        limit = self.options.timeout or DEFAULT_TIMEOUT
        try:
            output = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            cause = f"error: {TIMED_OUT} in {limit:g} s; `--timeout` sets the limit"
            return Completed(False, "", cause, None)
        finally:
            self._end(process)
        stdout, stderr = (data.decode(errors="replace") for data in output)
        # Only stderr gets the real paths. Stdout may be JSON, where paths are escaped.
        stderr = copy.with_real_paths(stderr)
        if process.returncode and not stderr.strip():
            stderr = f"error: cargo ended with status {process.returncode}"
        left = lock_file.read_bytes() if lock_file.exists() else None
        return Completed(not process.returncode, stdout, stderr, left)

    def _start(self, command: list[str], launch: Launch) -> subprocess.Popen[bytes]:
        assert self._scratch is not None
        variables = {
            "CARGO_TERM_COLOR": "never",
            "CARGO_TERM_PROGRESS_WHEN": "never",
            # Cargo caches rustc's version information there, which speeds up later calls.
            "CARGO_TARGET_DIR": str(self._scratch),
        }
        try:
            process = subprocess.Popen(
                command,
                cwd=launch.folder,
                env=environment_outside_hooks() | variables | launch.variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise CannotRun(f"cannot run {command[0]}: {error.strerror}") from error
        self.calls += 1
        self._running.add(process)
        return process

    def _end(self, process: subprocess.Popen[bytes]) -> None:
        kill(process)
        process.wait()
        with self._mutex:
            self._running.discard(process)

    def _make_scratch(self) -> Path:
        if self._scratch is None:
            prefix = scratch_prefix(self._root) if self._is_fix else "guards-reading-"
            if self._is_fix:
                # Only one fix runs at a time, so these are what killed runs left.
                for left_over in Path(tempfile.gettempdir()).glob(prefix + "*"):
                    shutil.rmtree(left_over, ignore_errors=True)
            self._scratch = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
            self._launcher = Launcher(self._root, self._scratch)
        return self._scratch

    def _copy_of(self, model: Model) -> ScratchWorkspace:
        if self._copy is None or self._copy.model is not model:
            self._copy = ScratchWorkspace(model, Path(tempfile.mkdtemp(dir=self._make_scratch())))
        return self._copy

    def stop(self) -> None:
        """Ends the calls that are under way, and refuses new ones."""
        with self._mutex:
            self._is_stopped = True
            for process in self._running:
                kill(process)

    def close(self) -> None:
        self.stop()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
