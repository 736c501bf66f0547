"""Runs each `[[kernel-launches]]` entry, and turns its verdicts into findings."""

import re
from collections.abc import Iterator

from guards.cargo.model import Model
from guards.checks.guard import Outcome, no_match, select
from guards.checks.kernel_launches import LaunchEntry
from guards.checks.kernel_launches.host.project import HostProject
from guards.checks.kernel_launches.host.survey import survey
from guards.checks.kernel_launches.host.syntax import HostPosition
from guards.checks.kernel_launches.verdicts import LaunchChecker, LaunchSite, WrongName
from guards.checks.proposal import Proposal, Trial
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Finding, Location, Undecided
from guards.native.abi import Signature
from guards.native.compare import ARITY, Pair, arity, side_by_side
from guards.native.holes import shown
from guards.native.kernels import SUFFIXES
from guards.native.types import INSTALL_COMMAND, require_cpp_grammar
from guards.repo.files import Reader
from guards.repo.text import TextFile
from guards.rust.parser import ParsedFile, tokens_matching
from guards.words import count

_GUARD = "kernel-launches"


def check(model: Model, config: Config) -> Outcome:
    require_cpp_grammar(_GUARD)
    project = HostProject(model)
    reader = project.reader
    host = survey(project)
    rust_paths = [path for path in model.files.checked if path.endswith(".rs")]
    kernel_paths = [path for path in model.files.checked if path.endswith(SUFFIXES)]
    findings: list[Finding] = []
    names: set[str] = set()
    sites: dict[tuple[HostPosition, bool], LaunchSite] = {}
    for section in config.entries(LaunchEntry):
        rust, idle_rust = select(section, "rust", rust_paths, "Rust file")
        held, idle_held = select(section, "kernels", kernel_paths, "CUDA, PTX or Rust file")
        findings += idle_rust + idle_held
        judge = LaunchChecker(host, project, held)
        names.update(judge.kernels.names)
        chosen = set(rust)
        own = [site for site in judge.sites() if site.place.source.file.path in chosen]
        if rust and not own:
            message = f"no kernel is loaded or launched in {count(len(rust), 'Rust file')}"
            findings.append(no_match(section.location(), _GUARD, message))
        for site in own:
            findings += (_unknown(wrong, judge) for wrong in site.wrong_names)
            findings += map(_mismatch, site.misfits)
        # One line of a macro may be many sites. It is decided if all are, by any entry.
        for site in {
            (s.place.in_file, s.is_launch): s for s in sorted(own, key=_has_doubt)
        }.values():
            key = site.place.in_file, site.is_launch
            sites[key] = min(sites.get(key, site), site, key=_has_doubt)
    # A load counts only if it is undecided, and no launch is for the same reason.
    told = {site.doubt for site in sites.values() if site.is_launch} | {""}
    counted = [site for site in sites.values() if site.is_launch or site.doubt not in told]
    undecided = [
        Undecided(*_location(site.place)[:2], site.doubt) for site in counted if site.doubt
    ]
    counts = {"kernels": len(names), "sites": len(counted), "undecided": len(undecided)}
    return Outcome(list(_merged(findings, config)), counts, reader.errors.values(), undecided)


def _has_doubt(site: LaunchSite) -> bool:
    return bool(site.doubt)


def _merged(findings: list[Finding], config: Config) -> Iterator[Finding]:
    """Yields one finding for each message about a kernel, however many launches share it."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        code, name = finding.code, finding.subject
        excused = [at for at in finding.locations if config.is_allowed(code, name, at.path)]
        if excused:
            # An exception for either place excuses the pair, so the other is left out.
            yield finding._replace(locations=tuple(excused))
        else:
            alike.setdefault((code, finding.message), []).append(finding)
    for each in alike.values():
        places = dict.fromkeys(at for finding in each for at in finding.locations)
        yield each[0]._replace(locations=tuple(places))


def _location(place: HostPosition, found: str = "") -> Location:
    return place.written.file.location(place.offset, found)


def _unknown(wrong: WrongName, judge: LaunchChecker) -> Finding:
    name, namesake = shown(wrong.name.value), wrong.namesake
    load = _location(wrong.place, name)
    spelled = _location(wrong.name.place, name) if wrong.name.is_literal else load
    places = [spelled, load] if spelled[:2] != load[:2] else [spelled]
    if namesake:
        places.append(namesake.file.location(namesake.offset, "defined here"))
    if namesake and namesake.is_mangled:
        message = f'`{name}` is not `extern "C"`, so it cannot be loaded by that name'
        advice = 'declare the kernel `extern "C" __global__`: C++ mangles its name'
    elif namesake:
        message = f"`{name}` is not in the module that it is loaded from"
        advice = "load it from the module that has it"
    else:
        nearest = judge.kernels.nearest(wrong.name.value)
        message = f"no kernel is named `{name}`"
        if nearest:
            message += f"; did you mean `{nearest}`?"
        advice = "correct the name, or define the kernel: the load fails at run time"
    return Finding(f"{_GUARD}/unknown-kernel", name, message, advice, tuple(places))


def _mismatch(pair: Pair) -> Finding:
    first, *others = pair.differences
    more = f", and has {count(len(others), 'more difference')}" if others else ""
    advice = "pass the type that the kernel takes; sizes are those of 64-bit Linux"
    if first.kind == ARITY:
        advice = "pass one argument for each parameter: the driver does not count them"
    return Finding(
        f"{_GUARD}/{first.kind}",
        pair.symbol,
        f"`{pair.symbol}` {first.clause}{more}",
        advice,
        (_side(pair.rust, pair), _side(pair.native, pair)),
        notes=side_by_side(pair, pair.differences),
    )


def _side(side: Signature, pair: Pair) -> Location:
    """The location names every value at fault, so that `--since` sees one more as new."""
    positions = [at for difference in pair.differences for at in difference.positions]
    found = ", ".join((side.parameters or ())[at].text for at in positions)
    return side.file.location(side.offset, found or arity(side))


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
