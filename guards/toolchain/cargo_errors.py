"""Parses cargo's error messages, and remembers failures that would recur in other workspaces."""

import re
from contextlib import suppress

from guards.cargo.local_graph import git_sources
from guards.cargo.model import Model
from guards.cargo.source import Source, parse_origin
from guards.cargo.workspace import Workspace

TIMED_OUT = "cargo gave no answer"

_UNSATISFIED = re.compile(
    r"error: (?:failed to select a version for (?:the requirement )?`([^`\s]+)"
    r"|no matching package (?:named `([^`]+)`|found\s+searched package name: `([^`]+)`))"
)
_PACKAGE = re.compile(r"package `([^`\s]+) v")
_NOT_THE_MANIFESTS_FAULT = (
    "failed to get ",
    "failed to load source",
    "nable to update ",
    TIMED_OUT,
    "toolchain ",
)
_NETWORK = "network failure seems to have happened"
_FAILED_REQUEST = re.compile(r"failed to get successful HTTP response from .*")
# These lines mean nothing to the user, or are about our scratch index.
_NOT_FOR_THE_USER = ("Caused by:", "location searched: ", "perhaps a crate was updated and forgot")
_MAX_ERROR_LINES = 12
_PARTIES = ("... required by", "required by", "previously selected", "package `", "the package `")
_PROGRESS = re.compile(r"(?m)^ +(?:Compiling|Checking|Download(?:ing|ed)|Fresh|Blocking) .*\n")
_AFTERWORD = re.compile(
    r"\nStack backtrace:|\n(?:note: offline mode|As a reminder, you.re using offline)"
)
_FIRST_ERROR = re.compile(r"(?m)^(?:error\b|test .* FAILED|\S+:\d+:\d+: error\b)")
# One timeout may be the fault of its workspace. A second one points to cargo or the network.
_MAX_TIMEOUTS = 2
_GIT_FAILURE = re.compile(r"^ +[Uu]nable to update (\S+://\S+)$", re.MULTILINE)
_NO_SUCH_REFERENCE = re.compile(r"failed to find (branch|tag)|revspec|find remote ref|not our ref")
_REGISTRY_FAILURE = re.compile(
    r"[Uu]nable to update registry|failed to download from|download of \S+ failed"
)


def error_in(stderr: str) -> str:
    """Cargo's error, without the progress lines before it or the general advice after it."""
    start = ("\n" + stderr).find("\nerror")
    return _AFTERWORD.split(stderr[max(start, 0) :])[0].strip()


def crates_in_conflict(error: str) -> list[str]:
    """The crate for which no version would do, and then its dependents, nearest first.

    Empty if the failure is not one of choosing versions.
    """
    unsatisfied = _UNSATISFIED.match(error)
    if not unsatisfied:
        return []
    return [next(filter(None, unsatisfied.groups())), *_PACKAGE.findall(error)]


def is_shareable(error: str) -> bool:
    """Whether a workspace with the same resolver input would fail in the same way."""
    first_line = error.partition("\n")[0]
    is_external = any(words in first_line for words in _NOT_THE_MANIFESTS_FAULT)
    return bool(crates_in_conflict(error)) or is_external


def lacks_toolchain(error: str) -> bool:
    return "toolchain" in error.partition("\n")[0]


def lacks_config_flag(error: str) -> bool:
    return "the `--config` flag is unstable" in error


def needs_network(error: str) -> bool:
    """Whether cargo has failed only because it was run offline."""
    return "offline" in error


def needs_new_lock(error: str) -> bool:
    return "--locked" in error


def without_help(error: str) -> str:
    return error.partition("\nhelp:")[0]


def with_package_renamed(error: str, old: str, new: str, version: str) -> str:
    """The same error as it would read for another local package."""
    return re.sub(rf"`{re.escape(old)} v\S+ \([^`]*\)`", f"`{new} v{version}`", error)


def advice_on(error: str) -> str:
    if lacks_toolchain(error):
        return "set RUSTUP_TOOLCHAIN to an installed toolchain, or install this one"
    return "run this again where cargo can reach that source" if _NETWORK in error else ""


def error_lines(error: str) -> tuple[str, ...]:
    """The error, short enough for a report."""
    lines = [line.strip() for line in error.removeprefix("error: ").splitlines()]
    lines = [line for line in lines if line and not line.startswith(_NOT_FOR_THE_USER)]
    if _NETWORK in lines:
        # What lies between is cargo's own folder, and general advice.
        return lines[0], lines[-1]
    if len(lines) > _MAX_ERROR_LINES:
        lines[_MAX_ERROR_LINES - 3 : -2] = ["..."]
    return tuple(lines)


def gist_of(error: str) -> tuple[str, ...]:
    """Returns the first line and the cause: for a conflict, the two packages that disagree."""
    first, *rest = error_lines(error)
    parties = [line for line in rest if line.startswith(_PARTIES)]
    return first, *(parties[:2] or rest[-1:])


def root_cause(error: str) -> str:
    """Returns the last line or, for a failed HTTP request, the line with its URL and status."""
    request = _FAILED_REQUEST.search(error)
    return request[0] if request else error.rpartition("\n")[2].strip().removeprefix("error: ")


def without_progress(output: str) -> str:
    """Returns a build's output from its first error on, without the progress lines."""
    text = _PROGRESS.sub("", output)
    start = _FIRST_ERROR.search(text)
    return text[start.start() if start else 0 :]


def first_error(output: str) -> tuple[str, ...]:
    """Returns the first error and its place or cause, or else the last line.

    `output` must come from `without_progress`.
    """
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    if not _FIRST_ERROR.match(output):
        return tuple(lines[-1:])
    if lines[1:] and lines[1].startswith("--> "):
        return lines[0], f"at {lines[1].removeprefix('--> ')}"
    return (lines[0], lines[-1]) if "Caused by:" in lines else (lines[0],)


class Outages:
    """Remembers network failures and timeouts, so that other workspaces need not wait for them."""

    def __init__(self) -> None:
        # Cargo's error, by the URL of a git repository or by one of its references.
        self._errors: dict[str | Source, str] = {}
        self._timeouts: list[str] = []
        self._registry = ""

    def add(self, model: Model, workspace: Workspace, error: str) -> str:
        """Records the error, and returns it in a form that is the same for every workspace."""
        if TIMED_OUT in error:
            self._timeouts.append(error)
            self._errors |= {source.url: error for source in git_sources(model, workspace)}
        elif failure := _GIT_FAILURE.search(error):
            # Ignore an invalid URL, which can match no other workspace's source.
            with suppress(ValueError):
                source = parse_origin(f"git+{failure[1]}").source
                key = source if _NO_SUCH_REFERENCE.search(error) else source.url
                return self._errors.setdefault(key, f"error: {error[failure.start() :].lstrip()}")
        elif _REGISTRY_FAILURE.search(error):
            self._registry = self._registry or error
        return error

    @property
    def hang(self) -> str:
        """The timeout error once cargo has timed out too often to try again, and "" until then."""
        return self._timeouts[0] if len(self._timeouts) >= _MAX_TIMEOUTS else ""

    def error_in(self, model: Model, workspace: Workspace, needs_registry: bool) -> str:
        """Returns the known error that this workspace would meet if it needed the network."""
        if self._errors:
            for source in git_sources(model, workspace):
                if error := self._errors.get(source) or self._errors.get(source.url):
                    return error
        return self._registry if needs_registry else ""
