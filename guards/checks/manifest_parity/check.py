"""Comparing the manifests of each group with each other, and its docs with them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from guards.cargo.crate import Crate
from guards.cargo.features import activate
from guards.cargo.manifest import Declaration, Manifest
from guards.cargo.model import Model
from guards.cargo.semver import Requirement, parse_version
from guards.cargo.toolchain_file import channel_in, rust_numbers, toolchain_file, version_of
from guards.checks.guard import Outcome, no_match, select, undecided_count, unseen_files
from guards.checks.manifest_parity import ManifestParityEntry
from guards.checks.manifest_parity.snippets import Snippet, documented_crates, snippets_in
from guards.checks.proposal import Proposal, Trial, allow, without_fixtures
from guards.checks.text_files import BEHIND_LINK, fix_advice
from guards.config.config import Config
from guards.finding import Expected, Finding, Location
from guards.repo.files import Reader
from guards.repo.patterns import Patterns
from guards.words import command, some_of

_DAYS_NIGHTLY_IS_EARLY = 7


def check(model: Model, config: Config) -> Outcome:
    findings: list[Finding] = []
    reader, seen = Reader(model.files), Counter[str]()
    for section in config.entries(ManifestParityEntry):
        selected, idle = select(section, "paths", model.files.checked)
        chosen = set(selected)
        manifests = [manifest for manifest in model.manifests if manifest.path in chosen]
        crates = [crate for crate in model.crates if crate.manifest.path in chosen]
        if not (manifests or idle or model.read_errors):
            message = "`paths` leaves no manifest to check"
            idle = [no_match(section.location("paths"), ", ".join(section.paths.texts), message)]
        snippets = list(snippets_in(reader, selected, documented_crates(crates)))
        findings += idle
        findings += (f for each in requirements_in(manifests) for f in _range(each, config))
        findings += _rust_versions(model, crates)
        findings += _versions(section, crates)
        findings += _stale_snippets(model, snippets)
        seen.update(manifests=len(manifests), snippets=len(snippets))
    unseen = [each for each in unseen_files(model) if each.path.endswith(".toml")]
    errors = [error for path, error in model.read_errors.items() if not path.endswith(".lock")]
    return Outcome(
        findings, dict(seen) | undecided_count(unseen), [*errors, *reader.errors.values()], unseen
    )


class Requirements:
    """What some manifests require of one crate from one registry."""

    def __init__(self, crate: str) -> None:
        self.crate = crate
        self.stated: dict[Requirement, list[Declaration]] = {}
        # The manifests that give a range a name of its own. They are never at fault.
        self.paired: set[str] = set()

    def apart_from(self, standard: Requirement) -> dict[Requirement, list[Declaration]]:
        others = (each for each in self.stated if not _overlap(each, standard))
        return {each: self.stated[each] for each in others}


def requirements_in(manifests: Iterable[Manifest]) -> list[Requirements]:
    """For the crates whose requirements are not all spelled the same."""
    by_crate: dict[tuple[str, object], Requirements] = {}
    for manifest in manifests:
        names: dict[str, str] = {}
        for each in (*manifest.shared_dependencies.values(), *manifest.dependencies):
            pin, crate = each.pin, each.crate
            if pin and pin.requirement and pin.form == "registry":
                if (key := (crate, pin.source or pin.registry)) not in by_crate:
                    by_crate[key] = Requirements(crate)
                by_crate[key].stated.setdefault(pin.requirement, []).append(each)
                is_renamed = each.key != crate and each.is_renamed_for_version
                if names.setdefault(crate, each.key) != each.key or is_renamed:
                    by_crate[key].paired.add(each.path)
    return [each for each in by_crate.values() if len(each.stated) > 1]


def _range(required: Requirements, config: Config) -> Iterator[Finding]:
    code, crate, stated = "manifest-parity/range", required.crate, required.stated

    def votes(each: Declaration) -> bool:
        is_second_name = each.path in required.paired and each.key != crate
        return not (is_second_name or config.is_allowed(code, crate, each.path))

    voters = [requirement for requirement, places in stated.items() if any(map(votes, places))]
    highest = max(voters or stated, key=lambda each: each.lower_bound or parse_version("0.0.0"))
    apart = required.apart_from(highest)
    behind = {r: [d for d in apart[r] if d.path not in required.paired] for r in apart}
    places = [each.location(r.text) for r, declarations in behind.items() for each in declarations]
    lowest = highest.lower_bound
    if not (places and lowest):
        return
    bounds = sorted(r.lower_bound or parse_version("0.0.0") for r in apart if behind[r])
    ranges = dict.fromkeys(f"{crate}@{v.range.removesuffix('.x')}" for v in bounds if v < lowest)
    is_plain = highest.text[0].isdigit() and not lowest.is_pre_release
    is_other_range = all(bound.range != lowest.range for bound in bounds)
    wanted = lowest.range.removesuffix(".x") if is_plain and is_other_range else highest.text
    repin = command("repin", *ranges or [crate], "--version", wanted)
    holders = sum(len(stated[requirement]) for requirement in stated if requirement not in apart)
    yield Finding(
        code,
        crate,
        f"{crate} is required at ranges that exclude each other",
        f"{repin} closes the gap; with `--build`, only if the code still builds",
        tuple(places),
        expected=Expected(highest.text, "highest", holders),
    )


def _overlap(first: Requirement, second: Requirement) -> bool:
    """If any version meets both, the higher of their lower bounds does, or its release."""
    bound = max(filter(None, (first.lower_bound, second.lower_bound)), default=None)
    if bound is None:
        return True
    release = parse_version(".".join(map(str, bound[:3])))
    return any(first.matches(version) and second.matches(version) for version in (bound, release))


def _rust_versions(model: Model, crates: list[Crate]) -> Iterator[Finding]:
    code = "manifest-parity/rust-version"
    for crate in crates:
        if not (promised := _rust_version(crate)):
            continue
        at = (_place_of(crate, "rust-version", promised),)
        needs = max(_built_by(model, crate), key=lambda c: rust_numbers(_rust_version(c)))
        if rust_numbers(needed := _rust_version(needs)) > rust_numbers(promised):
            yield Finding(
                code,
                crate.name,
                f"{crate.name} promises Rust {promised}, but builds {needs.name}, "
                f"which needs {needed}",
                f"raise its `rust-version` to {needed}",
                at,
                expected=Expected(needed, needs.manifest.path),
                cause=f"crates promise an older Rust than {needs.name} needs, which is {needed}",
            )
        file = toolchain_file(model.files, crate.manifest.path)
        pinned = version_of(channel_in(model.files, file), _DAYS_NIGHTLY_IS_EARLY) if file else ""
        # `1.82` stands for the last 1.82.x.
        parts = pinned.count(".") + 1
        if pinned and rust_numbers(promised)[:parts] > rust_numbers(pinned)[:parts]:
            yield Finding(
                code,
                crate.name,
                f"{crate.name} needs Rust {promised}, but {file} pins {pinned}",
                "raise the toolchain, or lower the `rust-version`",
                at,
                cause=f"crates need a newer Rust than {file} pins, which is {pinned}",
            )


def _rust_version(crate: Crate) -> str:
    stated = crate.field("rust-version")
    return stated if isinstance(stated, str) else ""


def _built_by(model: Model, crate: Crate) -> list[Crate]:
    """The crate, and what it builds by path with its default features. Tests promise nothing."""
    pending = [(crate, frozenset(["default"]))]
    for user, features in pending:
        for dependency, asked in activate(user, features).dependencies:
            below = model.crate(dependency.pin.folder) if dependency.pin.form == "path" else None
            if below and (below, asked) not in pending:
                pending.append((below, asked))
    return [each for each, _ in pending]


def _place_of(crate: Crate, key: str, found: str) -> Location:
    document, at = crate.place_of(key)
    return document.location(at, found)


def released_together(section: ManifestParityEntry, crates: list[Crate]) -> list[Crate]:
    return [
        crate
        for crate in crates
        if any(fnmatchcase(crate.name, pattern) for pattern in section.same_version)
        and section.paths.covers(crate.manifest.path)
    ]


def _versions(section: ManifestParityEntry, crates: list[Crate]) -> Iterator[Finding]:
    for index, pattern in enumerate(section.same_version):
        if not any(fnmatchcase(crate.name, pattern) for crate in crates):
            message = f"`{pattern}` matches no in-tree crate"
            yield no_match(section.location("same-version", index), pattern, message)
    versions = {c: c.version for c in released_together(section, crates) if c.version}
    if not versions:
        return
    leader = max(versions, key=versions.__getitem__)
    highest, group = versions[leader], some_of(section.same_version)
    holders = sum(version == highest for version in versions.values())
    for crate, version in versions.items():
        if version != highest:
            yield Finding(
                "manifest-parity/version",
                crate.name,
                f"{crate.name} is {version}, but is released with {leader.name} {highest}",
                f"{command('set-version', highest, leader.name)} gives them all one version",
                (_place_of(crate, "version", version.text),),
                expected=Expected(highest.text, "highest", holders),
                cause=f"crates of {group} are behind {highest}",
            )


def _stale_snippets(model: Model, snippets: list[Snippet]) -> Iterator[Finding]:
    by_crate: dict[Crate, list[Snippet]] = {}
    for snippet in snippets:
        if snippet.is_left_behind:
            by_crate.setdefault(snippet.crate, []).append(snippet)
    for crate, stale in by_crate.items():
        linked = [snippet for snippet in stale if model.files.tree.is_link(snippet.file.path)]
        yield Finding(
            "manifest-parity/snippet",
            crate.name,
            f"the docs ask for a range that {crate.name} has left: it is {crate.version}",
            fix_advice(len(stale) - len(linked), [BEHIND_LINK] * len(linked)),
            tuple(snippet.raised() for snippet in stale),
            fixable=stale != linked,
            expected=Expected(str(crate.version), crate.manifest.path),
        )


_CODE = "manifest-parity/range"
_COMMENT = "Manifests agree on ranges and Rust versions, and the docs' snippets follow them."
_REASON = "Required another range when `guards init` ran."


def propose(trial: Trial) -> Iterator[Proposal]:
    if not trial.model.crates:
        return
    patterns = without_fixtures(manifest.folder for manifest in trial.model.manifests)
    proposal = Proposal("manifest-parity", _COMMENT, [{"paths": patterns}])
    splits = {
        finding.subject: {at.path for at in finding.locations}
        for finding in trial.findings(proposal)
        if finding.code == _CODE
    }
    covered = Patterns(patterns).covers
    for required in requirements_in(m for m in trial.model.manifests if covered(m.path)):
        if required.crate in splits:
            splits[required.crate] = min([splits[required.crate], *_ways_out(required)], key=len)
    allows = [
        each for crate in sorted(splits) for each in allow(_CODE, crate, splits[crate], _REASON)
    ]
    yield proposal._replace(allows=allows)


def _ways_out(required: Requirements) -> Iterator[set[str]]:
    """For each range, the manifests to excuse if it stands, since the odd one may be ahead."""
    for standard in required.stated:
        apart = required.apart_from(standard)
        odd = {each.path for declarations in apart.values() for each in declarations}
        rest = required.stated.keys() - apart.keys()
        agree = all(rest.isdisjoint(required.apart_from(each)) for each in rest)
        if odd and agree and odd.isdisjoint(required.paired):
            yield odd
