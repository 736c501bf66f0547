"""`[[pin-copies]]`: the places that repeat a Rust version of the root, or a shared pin."""

from collections.abc import Iterator

from guards.checks.pin_copies.propose_mentions import Found
from guards.checks.pin_copies.propose_minimum_rust import minimum_rust_entries
from guards.checks.pin_copies.propose_shared_pin import shared_pin_copies
from guards.checks.pin_copies.propose_toolchain import toolchain_copies, toolchain_source
from guards.checks.proposal import Proposal, Trial, allow
from guards.policy.pin_groups import pin_groups
from guards.repo.files import Reader

_REASON = "Named another version when `guards init` ran."


def propose(trial: Trial) -> Iterator[Proposal]:
    files = trial.model.files
    reader = Reader(files)
    if stated := toolchain_source(reader):
        comment = "The toolchain is repeated in these places. `guards --fix` keeps them in step."
        yield from _entry(comment, "toolchain", stated.source, toolchain_copies(reader, stated))
    for error in reader.errors.values():
        # `!a` leaves nothing that could end the comment.
        comment = f"Not searched for the toolchain, as it cannot be read: {str(error)!a}"
        yield Proposal("pin-copies", comment, None, is_active=False)
    if entries := list(minimum_rust_entries(trial.model)):
        comment = "Docs or CI repeat the minimum Rust version. `guards --fix` keeps them in step."
        yield Proposal("pin-copies", comment, entries)
    for group in pin_groups(trial.model, trial.config()):
        crate, pin = group.crates[0], group.common_pin
        if pin and pin.spelled_version:
            comment = "Docs or scaffolds repeat this shared pin. `guards repin` moves them along."
            found = shared_pin_copies(files, group.crates, pin.spelled_version)
            yield from _entry(comment, f"{crate} version", {"shared-pin": crate}, found)


def _entry(comment: str, name: str, source: dict[str, str], found: Found) -> Iterator[Proposal]:
    if found.copies:
        entry = {"name": name, "source": source, "copies": found.copies}
        allows = allow("pin-copies", name, found.differing, _REASON)
        yield Proposal("pin-copies", comment, [entry], allows=allows)
