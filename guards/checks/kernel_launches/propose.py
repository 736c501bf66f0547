"""Proposes `[[kernel-launches]]` if Rust code launches CUDA kernels."""

import re
from collections.abc import Iterator

from guards.checks.proposal import Proposal, Trial
from guards.errors import CannotRun
from guards.native.types import INSTALL_COMMAND, require_cpp_grammar
from guards.repo.files import Reader
from guards.repo.text import TextFile
from guards.rust.parser import ParsedFile
from guards.rust.search import tokens_matching
from guards.words import count

_GUARD = "kernel-launches"
_LAUNCH = r"\.(?:launch_builder|launch_kernel|get_func)\((?!&mut store)"


def _launches(file: TextFile) -> bool:
    if "launch" not in file.text or not re.search(_LAUNCH, file.text):
        return False
    return any(tokens_matching(ParsedFile(file), _LAUNCH))


def propose(trial: Trial) -> Iterator[Proposal]:
    reader = Reader(trial.model.files)
    rust = (reader.text(path) for path in reader.files.checked if path.endswith(".rs"))
    files = sum(_launches(file) for file in filter(None, rust))
    if not files:
        return
    comment = f"CUDA kernels are launched in {count(files, 'Rust file')}."
    try:
        require_cpp_grammar(_GUARD)
    except CannotRun:
        comment += f" To check them, run `{INSTALL_COMMAND}` where guards is installed, and add:"
        yield Proposal(_GUARD, comment, [{}], is_active=False)
        return
    comment += " Each launch must fit its kernel. CI must install guards with the extra `ffi` too."
    proposal = Proposal(_GUARD, comment, [{}])
    # Another library may have a method of the same name.
    if not any(finding.code == "config/no-match" for finding in trial.findings(proposal)):
        yield proposal
