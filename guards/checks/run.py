"""A run of the guards: gather, find, excuse, sort."""

from collections.abc import Iterable, Iterator, Sequence

from guards.cargo.model import Model
from guards.checks import every_run
from guards.checks.guard import Guard
from guards.checks.registry import CODES, GUARDS
from guards.config.allow import Allow
from guards.config.config import Config
from guards.errors import CannotRun
from guards.finding import Finding, Report
from guards.repo.files import Files
from guards.repo.tree import Tree
from guards.words import did_you_mean


def build_model(tree: Tree, config: Config) -> Model:
    return Model(Files(tree, config.exclude))


def choose_guards(config: Config, names: Sequence[str] = ()) -> list[Guard]:
    """The named guards, or with no names all that have what they need to run."""
    ready = [g for g in GUARDS.values() if g.runs_unconfigured or config.entries(g.name)]
    for name in names:
        if name not in GUARDS:
            hint = did_you_mean(name, GUARDS) or f"; the guards are {', '.join(GUARDS)}"
            raise CannotRun(f"`{name}` is no guard or command{hint}")
        if GUARDS[name] not in ready:
            raise CannotRun(
                f"`{name}` is not configured in {config.path}: see `guards explain {name}`"
            )
    return [guard for guard in ready if not names or guard.name in names]


def run_guards(model: Model, config: Config, guards: Sequence[Guard]) -> Report:
    found: list[Finding] = []
    counts = {}
    for guard in guards:
        findings, counts[guard.name] = guard.check(model, config)
        found += findings
    found += every_run.file_findings(model.files)
    found += every_run.config_findings(model.files, config)

    used: set[Allow] = set()
    kept = list(_excuse(found, config.allows, used))
    ran = {*counts, *(("files", "config") if len(guards) == len(choose_guards(config)) else ())}
    unused = [a for a in config.allows if a not in used and a.guard in ran and not a.is_expired]
    kept += every_run.unused_allow_findings(unused)
    return Report(_in_order(kept), counts)


def _excuse(findings: list[Finding], allows: list[Allow], used: set[Allow]) -> Iterator[Finding]:
    for finding in findings:
        concerned = [allow for allow in allows if allow.concerns(finding.code, finding.subject)]
        if not concerned:
            yield finding
            continue
        left = []
        for location in finding.locations:
            excusing = [allow for allow in concerned if allow.covers(location.path)]
            used.update(excusing)
            if not excusing:
                left.append(location)
        if left:
            yield finding._replace(locations=tuple(left))


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Sorted, with findings that say the same made one."""
    rank = {name: index for index, name in enumerate(CODES)}
    merged: dict[tuple[int, str, str], Finding] = {}
    for finding in findings:
        key = rank[finding.code], finding.subject, finding.message
        first = merged.get(key, finding)
        merged[key] = first._replace(
            severity=CODES[finding.code].severity,
            locations=tuple(sorted({*first.locations, *finding.locations})),
        )
    return [merged[key] for key in sorted(merged)]
