"""Running the guards: collect their findings, apply the [[allow]] entries, and sort the rest."""

from collections.abc import Iterable, Sequence
from functools import cache

from guards.cargo.model import Model
from guards.checks import every_run
from guards.checks.guard import Guard
from guards.checks.registry import ALWAYS_RUN, CODE_PREFIXES, CODES, GUARDS, NAMES, codes_of
from guards.config.config import Config, excuse
from guards.errors import CannotRun
from guards.finding import Finding, Report
from guards.repo.files import Files
from guards.repo.tree import Tree
from guards.words import did_you_mean


def build_model(tree: Tree, config: Config) -> Model:
    return Model(Files(tree, config.exclude))


def choose_guards(config: Config, names: Sequence[str] = ()) -> list[Guard]:
    """Return the named guards or, with no names, all that are configured or need no config."""
    runnable = _runnable_names(config)
    for name in names:
        if name not in NAMES:
            hint = did_you_mean(name, NAMES) or f"; the guards are {', '.join(NAMES)}"
            raise CannotRun(f"`{name}` is no guard or command{hint}")
        if name not in runnable:
            raise CannotRun(
                f"`{name}` is not configured in {config.path}: see `guards explain {name}`"
            )
    return [GUARDS[name] for name in runnable if not names or name in names]


def _runnable_names(config: Config) -> list[str]:
    return [name for name in NAMES if name in ALWAYS_RUN or config.has(name)]


def run_guards(model: Model, config: Config, guards: Sequence[Guard]) -> Report:
    outcomes = {guard.name: guard.check(model, config) for guard in guards}
    files = model.files
    found = [finding for outcome in outcomes.values() for finding in outcome.findings]
    found = [
        finding for finding in found if not every_run.is_redundant_vendor_pattern(finding, files)
    ]
    errors = {error.path: error for o in reversed(outcomes.values()) for error in o.errors}
    found += every_run.file_findings(files, errors.values())
    found += every_run.record_findings(files.tree)
    found += every_run.config_findings(files, config)

    excused = list(excuse(found, config.allows))
    used = {allow for _, allows in excused for allow in allows}
    excused += excuse(every_run.mistyped_allow_findings(files.tree, used, found), config.allows)
    used = {allow for _, allows in excused for allow in allows}
    kept = [finding for finding, _ in excused if finding]
    ran = set(outcomes)
    if len(guards) == len(_runnable_names(config)):
        ran.update(("files", "config"))
    unused = [a for a in config.allows if a not in used and a.guard in ran and not a.is_expired]
    kept += every_run.unused_allow_findings(files.tree, unused)
    counts = {name: outcome.counts for name, outcome in outcomes.items()}
    undecided = {name: sorted(outcome.undecided) for name, outcome in outcomes.items()}
    return Report(_merged_and_sorted(kept), counts, undecided)


@cache
def _rank(code: str) -> tuple[int, int]:
    """Return the position of the code's guard among the guards, and of the code in its guard."""
    guard = code.partition("/")[0]
    return CODE_PREFIXES.index(guard), [*codes_of(guard)].index(CODES[code])


def _merged_and_sorted(findings: Iterable[Finding]) -> list[Finding]:
    """Sort the findings, and merge those that have the same code, subject and message."""
    merged: dict[tuple[tuple[int, int], str, str], Finding] = {}
    for finding in findings:
        key = _rank(finding.code), finding.subject, finding.message
        first = merged.get(key, finding)
        usual = "error" if finding.is_denied else CODES[finding.code].severity
        merged[key] = first._replace(
            severity="warning" if finding.severity == "warning" else usual,
            locations=tuple(sorted(dict.fromkeys([*first.locations, *finding.locations]))),
        )
    return [merged[key] for key in sorted(merged)]
