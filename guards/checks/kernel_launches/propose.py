"""`[[kernel-launches]]`, where Rust launches CUDA kernels."""

import re
from collections.abc import Iterator

from guards.checks.interop.parsers import INSTALL_COMMAND, require_parsers
from guards.checks.interop.rust_source import RustSource
from guards.checks.proposal import Proposal, Trial
from guards.errors import CannotRun
from guards.repo.files import Reader
from guards.repo.text import TextFile
from guards.words import count

_GUARD = "kernel-launches"
_LAUNCH = re.compile(r"\.(?:launch_builder|launch_kernel|get_func)\((?!&mut store)")


def _launches(file: TextFile, reader: Reader) -> bool:
    if "launch" not in file.text or not _LAUNCH.search(file.text):
        return False
    return bool(_LAUNCH.search(reader.attempt(lambda: RustSource(file).code) or ""))


def propose(trial: Trial) -> Iterator[Proposal]:
    reader = Reader(trial.model.files)
    rust = (reader.text(path) for path in reader.files.checked if path.endswith(".rs"))
    files = sum(_launches(file, reader) for file in filter(None, rust))
    if not files:
        return
    comment = f"CUDA kernels are launched in {count(files, 'Rust file')}."
    try:
        require_parsers(_GUARD)
    except CannotRun:
        comment += f" To check them, run `{INSTALL_COMMAND}` where guards is installed, and add:"
        yield Proposal(_GUARD, comment, [{}], is_active=False)
        return
    comment += " Each launch must fit its kernel. CI must install guards with the extra `ffi` too."
    proposal = Proposal(_GUARD, comment, [{}])
    # Another library may have a method of the same name.
    if not any(finding.code == "config/no-match" for finding in trial.findings(proposal)):
        yield proposal
