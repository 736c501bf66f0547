"""The findings that belong to no single guard: those about the files and about the config."""

from collections.abc import Collection, Iterable, Iterator

from guards.checks.guard import no_match, unreadable
from guards.config.config import Allow, Config
from guards.errors import Unreadable, attempt
from guards.finding import Code, Finding, Location
from guards.repo import paths
from guards.repo.files import Files
from guards.repo.patterns import Glob
from guards.repo.recovery_record import RECORD_PATH, read_record
from guards.repo.tree import Tree

CODES = (
    Code(
        "files/unreadable",
        "A file that a guard needs cannot be read or understood. The rest is still checked.",
        "A lock still has `<<<<<<<` markers from a merge.",
        "Correct the file. If it is a template or is broken on purpose, add it to `exclude`.",
    ),
    Code(
        "files/interrupted-fix",
        "A fix is writing, or was killed while it was, so only some of its files are changed.",
        "`guards repin` got SIGKILL between writing a manifest and writing its lock.",
        "Run any fixing command: it first puts those files back as they were.",
    ),
    Code(
        "config/no-match",
        "A configured path, pattern or crate matches nothing, so it guards nothing.",
        '`paths = ["examples"]` is left after the folder became `demos`.',
        "Correct the entry, or remove it.",
    ),
    Code(
        "config/unused-allow",
        "An [[allow]] entry excuses nothing, though its guard ran over the whole repository.",
        "The example that needed an old `syn` was deleted.",
        "Remove the entry.",
    ),
    Code(
        "config/expired-allow",
        "An [[allow]] entry is past its `expires` date, and no longer excuses anything.",
        "`expires = 2020-01-31`.",
        "Fix what it excused and remove the entry, or move the date.",
    ),
)


def record_findings(tree: Tree) -> Iterator[Finding]:
    """Report the recovery record of a fix that was killed or is still writing."""
    record = attempt(lambda: read_record(tree))
    if isinstance(record, Unreadable):
        yield unreadable(record)
    elif record:
        from guards.edit.repository_lock import is_fix_running

        finding = Finding(
            "files/interrupted-fix",
            RECORD_PATH,
            "a fix was killed while it was writing these files",
            "any fixing command, such as `guards --fix`, first puts them back as they were",
            tuple(Location(entry.path) for entry in record),
            fixable=True,
        )
        if is_fix_running(tree.root):
            message, advice = "a fix is writing these files now", "check again when it has ended"
            finding = finding._replace(message=message, help=advice, fixable=False)
        yield finding


def file_findings(files: Files, errors: Collection[Unreadable]) -> Iterator[Finding]:
    """Report the files that the guards could not read, and the folders that cannot be listed."""
    errors = [error for error in errors if error not in files.unlisted]
    yield from map(unreadable, errors)
    for folder in files.unlisted:
        if not any(paths.is_within(error.path, folder.path) for error in errors):
            advice = "make the folder readable, or have git ignore it"
            yield unreadable(folder)._replace(help=advice)


def config_findings(files: Files, config: Config) -> Iterator[Finding]:
    """Report `exclude` patterns that match no file, and expired [[allow]] entries."""
    for index in config.exclude.select_with_unmatched(_known_paths(files.tree))[1]:
        text = config.exclude.texts[index]
        yield no_match(config.top.location("exclude", index), text, f"`{text}` matches no file")
    for allow in config.allows:
        if allow.is_expired:
            yield Finding(
                "config/expired-allow",
                allow.code,
                f"the exception for {allow.code} expired on {allow.expires}",
                "fix what it excused and remove the entry, or move the date",
                (allow.location("expires", found=allow.reason),),
            )


def mistyped_allow_findings(
    tree: Tree, used: Iterable[Allow], found: Collection[Finding]
) -> Iterator[Finding]:
    """Report each path pattern that matches no file, in the [[allow]] entries that are in use."""
    known: list[str] = []
    for allow in used:
        if allow.paths:
            # A finding may lie in a file that is missing, or that git ignores.
            known = known or [*_known_paths(tree), *{at.path for f in found for at in f.locations}]
            for index in allow.paths.select_with_unmatched(known)[1]:
                text = allow.paths.texts[index]
                yield no_match(allow.location("paths", index), text, f"`{text}` matches no file")


def is_redundant_vendor_pattern(finding: Finding, files: Files) -> bool:
    """Whether this is a `config/no-match` for a pattern like `!vendor` that names vendored files.

    Those files are excluded already, so the pattern is redundant rather than mistyped.
    """
    if finding.code != "config/no-match" or not finding.subject.startswith("!"):
        return False
    return any(map(files.exclude.is_vendored, Glob(finding.subject[1:]).select(files.tree.files)))


def unused_allow_findings(tree: Tree, unused: Iterable[Allow]) -> Iterator[Finding]:
    for allow in unused:
        # The finding that it excuses may be in a file outside the sparse checkout.
        if any(map(allow.covers, tree.left_out)):
            continue
        yield Finding(
            "config/unused-allow",
            allow.code,
            f"the exception for {allow.code} excuses nothing",
            "remove the [[allow]] entry",
            (allow.location(found=allow.reason),),
        )


def _known_paths(tree: Tree) -> list[str]:
    return [*tree.files, *tree.left_out, *(folder.path for folder in tree.unlisted)]
