"""Reading one list: its names, and where each stands."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from guards.cargo.manifest import Manifest
from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.guard import no_match, select
from guards.checks.name_lists import Holding, NameList
from guards.checks.name_lists.dependabot import dependabot_folders, folder_name
from guards.checks.name_lists.in_files import parts_in_files
from guards.checks.name_lists.place import Part, Place
from guards.checks.name_lists.spelling import expanded, in_case
from guards.checks.search.excerpt import whole
from guards.checks.search.searcher import Searcher
from guards.errors import Unreadable, attempt
from guards.repo import paths
from guards.repo.patterns import Patterns
from guards.words import some_of


class Names(NamedTuple):
    """One list, or with `each` one of its copies."""

    # Where a reader finds it.
    start: Place
    places: dict[str, list[Place]]


class Listed(NamedTuple):
    copies: list[Names]
    # If not, the run says why, and a name that the list lacks may lie in what was not read.
    is_whole: bool


def read_list(model: Model, searcher: Searcher, name: str, section: NameList) -> Listed:
    missed, findings = len(searcher.missed), len(searcher.findings)
    if section.paths:
        parts = parts_in_files(searcher, section, section.paths)
    elif section.folders:
        parts = list(_folders(searcher, section, section.folders))
    elif section.locked_workspaces:
        parts = [_locked_workspaces(model, searcher, section)]
    elif section.dependabot:
        parts = list(_dependabot(model, searcher, section, section.dependabot))
    else:
        parts = list(_members(model, searcher, section))
    filled = [part for part in parts if part.names]
    groups = [[part] for part in filled] if section.each or not filled else [filled]
    copies = [_united(group, section, searcher) for group in groups]

    is_whole = len(searcher.missed) == missed
    is_explained = not is_whole or len(searcher.findings) > findings
    if not is_explained and (not filled or (section.each and filled != parts)):
        where = some_of(str(part.start) for part in parts if not part.names)
        message = f"the list `{name}` is empty: there is no name in {where or 'it'}"
        searcher.findings.append(no_match(section.location(section.source), name, message))
    return Listed(copies, is_whole and bool(copies))


def _united(parts: list[Part], section: NameList, searcher: Searcher) -> Names:
    places: dict[str, list[Place]] = {}
    for written, place in (pair for part in parts for pair in part.names):
        try:
            for name in expanded(written) if section.braces else [written]:
                places.setdefault(in_case(name, section.case), []).append(place)
        except ValueError as error:
            at = place.location()
            searcher.take(Unreadable(at.path, str(error), at.line, at.column))
    if section.paths and len({part.start.file for part in parts}) > 1:
        return Names(Place(", ".join(section.paths.texts)), places)
    return Names(parts[0].start, places)


def _members(model: Model, searcher: Searcher, section: NameList) -> Iterator[Part]:
    written = section.members or ""
    folder = paths.parent(written) if paths.base_name(written) == MANIFEST else written
    result = model.read_manifest(folder)
    manifest = searcher.take(result)
    workspace = manifest and model.workspace_of(manifest)
    if result is None:
        searcher.no_match(section, "members", "matches no manifest")
    elif manifest and not (workspace and workspace.manifest is manifest):
        searcher.no_match(section, "members", "is not the root of a workspace")
    elif manifest and workspace:
        if not workspace.is_complete:
            local = (d.pin for crate in workspace.members for d in crate.dependencies)
            needed = [
                *model.listed_folders(manifest),
                *(p.folder for p in local if p.form == "path"),
            ]
            missed = len(searcher.missed)
            for each in needed:
                searcher.take(model.read_crate(each))
            if len(searcher.missed) == missed:
                searcher.no_match(section, "members", "has a member that is no package")
        names = [(crate.name, _place_of_name(crate.manifest)) for crate in workspace.members]
        yield Part(Place(manifest.path), names)


def _locked_workspaces(model: Model, searcher: Searcher, section: NameList) -> Part:
    by_path = {workspace.manifest.path: workspace for workspace in model.workspaces}
    chosen, idle = select(section, "locked-workspaces", list(by_path), "workspace")
    searcher.findings += idle
    locked = (by_path[path] for path in chosen if by_path[path].lock_path in model.lock_paths)
    names = [(folder_name(each.folder), Place(each.manifest.path)) for each in locked]
    return Part(Place("the workspaces with a lock"), names)


def _dependabot(model: Model, searcher: Searcher, section: NameList, path: str) -> Iterator[Part]:
    if searcher.files.text(path) is None:
        searcher.no_match(section, "dependabot", "matches no file")
    elif file := searcher.take(searcher.files.text(path)):
        yield from filter(None, [searcher.take(attempt(lambda: dependabot_folders(model, file)))])


def _place_of_name(manifest: Manifest) -> Place:
    return Place(manifest.document.file, manifest.document.offset((manifest.package_key, "name")))


def _folders(searcher: Searcher, section: NameList, patterns: Patterns) -> Iterator[Part]:
    files = searcher.files.checked
    covered, idle = select(section, "folders", searcher.folders, "folder")
    searcher.findings += idle
    searcher.note_left_out(patterns)
    names = []
    for folder in filter(patterns.names, covered):
        # `0` is the character after `/`.
        below = files[bisect_left(files, f"{folder}/") : bisect_left(files, f"{folder}0")]
        if section.holding is None or _holds(searcher, folder, below, section.holding):
            manifest = paths.child(folder, MANIFEST)
            names.append(
                (paths.base_name(folder), Place(manifest if manifest in below else folder))
            )
    where = f"the folders {', '.join(patterns.texts)}"
    if holding := section.holding:
        where += f" with {', '.join(holding.paths.texts)}"
        where += f" that matches `{holding.pattern.text}`" if holding.pattern else ""
    yield Part(Place(where), names)


def _holds(searcher: Searcher, folder: str, below: list[str], holding: Holding) -> bool:
    held = holding.paths.select([path[len(folder) + 1 :] for path in below])
    if holding.pattern is None:
        return bool(held)
    files = searcher.texts(paths.child(folder, path) for path in held)
    return any(holding.pattern.search(whole(file).text, file.path) for file in files)
