"""`shared-pins`: some crates carry one pin in every manifest, and one copy in every lock."""

from collections.abc import Iterator

from guards.cargo.model import Model
from guards.cargo.pin import Pin
from guards.cargo.workspace import MANIFEST
from guards.checks.guard import Guard, Outcome, no_match
from guards.checks.shared_pins.declarations import declaration_findings
from guards.checks.shared_pins.features import feature_findings
from guards.config.config import Config
from guards.config.shape import Key, ListOf, Table, Text, repository_path
from guards.finding import Code, Expected, Finding
from guards.policy.pin_groups import PinGroup, pin_groups
from guards.policy.pin_locks import LOCK_CODE, copies_in_use, expected_copy, is_from
from guards.repo import paths


def check(model: Model, config: Config) -> Outcome:
    findings: list[Finding] = []
    crates: set[str] = set()
    for group in pin_groups(model, config):
        findings += _group_findings(model, config, group)
        crates.update(group.crates)
    locks = [lock for lock in model.live_locks.values() if any(map(lock.named, crates))]
    pins = sum(len(model.pinning(crate)) for crate in crates)
    return Outcome(findings, {"crates": len(crates), "pins": pins, "locks": len(locks)})


def _group_findings(model: Model, config: Config, group: PinGroup) -> Iterator[Finding]:
    section, authority = group.section, group.section["authority"]
    if group.authority is None:
        if authority not in model.files.faults:
            yield no_match(section.location("authority"), authority, f"there is no {authority}")
        return
    for crate in group.crates:
        standard = group.standard(crate)
        at = section.location("crates", section["crates"].index(crate))
        is_locked = any(lock.named(crate) for lock in model.live_locks.values())
        if not is_locked and not model.pinning(crate):
            yield no_match(at, crate, f"no manifest or lock names `{crate}`")
        elif standard is None:
            yield no_match(at, crate, f"the authority {authority} states no pin for `{crate}`")
        else:
            yield from declaration_findings(model, group, crate, standard)
            yield from _lock_findings(model, config, group, crate, standard.in_effect)
            if forbidden := section["forbid-features"]:
                yield from feature_findings(model, crate, standard.in_effect, forbidden)


def _lock_findings(
    model: Model, config: Config, group: PinGroup, crate: str, pin: Pin
) -> Iterator[Finding]:
    expected, reason = expected_copy(model, config, group, crate, pin)
    places, agreeing = [], 0
    for workspace, lock in model.live_locks.items():
        for package in copies_in_use(workspace, lock, crate, group.crates):
            if expected.is_reached_by(package, workspace):
                agreeing += 1
            else:
                field = "version" if is_from(package, pin, workspace) else "source"
                places.append(lock.location(package, field, package.described))
    if places:
        authority = group.section["authority"]
        yield Finding(
            LOCK_CODE,
            crate,
            f"some locks hold another {crate} than {authority} pins",
            f"`guards --fix` relocks them; `guards why {crate}` shows who asks for each copy",
            tuple(places),
            fixable=True,
            expected=Expected(str(expected), reason, agreeing),
        )


def _manifest_path(text: str) -> str:
    path = repository_path(text)
    return path if paths.base_name(path) == MANIFEST else paths.child(path, MANIFEST)


_ENTRY = Table(
    {
        "crates": Key(
            ListOf(Text(), may_be_empty=False), "the crates that share a pin", required=True
        ),
        "authority": Key(Text(_manifest_path), "the manifest that states the pin", MANIFEST),
        "forbid-features": Key(ListOf(Text()), "their features that nothing may turn on", []),
    }
)

GUARD = Guard(
    "shared-pins",
    Key(ListOf(_ENTRY), "The listed crates carry one pin in every manifest and lock."),
    (
        Code(
            "shared-pins/version",
            "A declaration has another version requirement than the authority manifest.",
            'The root says `runtime = "0.3.1"`, and a nested example still says `"0.2"`.',
            "`guards --fix`; `guards repin` moves the pin itself.",
        ),
        Code(
            "shared-pins/source",
            "A declaration has another form, git URL, git ref or path than the authority manifest.",
            "The root moved to a release, and one example still follows a git branch.",
            "`guards --fix`; `guards repin` moves the pin itself.",
        ),
        Code(
            LOCK_CODE,
            "A lock holds the crate from another source, at another version or commit, or twice.",
            "A workspace lacks the [patch] for a vendored fork, and builds the registry's copy.",
            "`guards --fix` relocks. If a dependent or a missing [patch] is the cause, it says so.",
        ),
        Code(
            "shared-pins/feature",
            "A feature in `forbid-features` is turned on.",
            '`gpu = ["runtime/jit"]` in a [features] table, where `jit` is forbidden.',
            "Take the feature out, or turn the crate's defaults off.",
        ),
    ),
    check,
)
