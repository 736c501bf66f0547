"""`[name-lists]`: the README's table of members, and the directories that Dependabot watches."""

from collections.abc import Iterator, Mapping
from functools import partial

from guards.cargo.model import Model
from guards.cargo.workspace import MANIFEST
from guards.checks.name_lists.dependabot import dependabot_folders
from guards.checks.proposal import Proposal, Trial, without_fixtures
from guards.checks.search.excerpt import whole
from guards.checks.search.markdown import headings
from guards.errors import Unreadable, attempt
from guards.policy.folders import is_own_code
from guards.repo.text import TextFile

_FEWEST_ROWS = 3
# A table with fewer of the members is a choice of them, and not meant to be whole.
_LEAST_SHARE = 0.75

# A comment, and two lists by name, of which the second must hold all of the first.
_Rule = tuple[str, Mapping[str, object]]


def propose(trial: Trial) -> Iterator[Proposal]:
    """The config has one table for this guard, so its rules are proposed together."""
    found = [*_readme_table(trial.model), *_dependabot(trial.model)]
    if found:
        rules = [{"all": [first], "in": [second]} for _, (first, second) in found]
        lists = {name: keys for _, pair in found for name, keys in pair.items()}
        comment = " ".join(comment for comment, _ in found)
        yield Proposal("name-lists", comment, {"rules": rules, "lists": lists})


def _dependabot(model: Model) -> Iterator[_Rule]:
    locked = [workspace.folder for workspace in model.live_locks]
    for path in (".github/dependabot.yml", ".github/dependabot.yaml"):
        file = model.files.text(path)
        if isinstance(file, TextFile) and any(map(is_own_code, locked)):
            listed = attempt(partial(dependabot_folders, model, file))
            if not isinstance(listed, Unreadable) and listed.names:
                lists = {"locked-workspaces": without_fixtures(locked)}, {"dependabot": path}
                comment = "Dependabot watches every workspace that has a lock."
                yield comment, {"locked": lists[0], "dependabot": lists[1]}
                return


def _readme_table(model: Model) -> Iterator[_Rule]:
    root = next((workspace for workspace in model.workspaces if not workspace.folder), None)
    path = next((path for path in model.files.checked if path.lower() == "readme.md"), None)
    readme = model.files.text(path) if path else None
    if root is None or not isinstance(readme, TextFile):
        return
    members = {crate.name for crate in root.members}
    # Of the headings that have the most members below them, the deepest.
    ranked = [
        (len(members & {cell.text for cell in heading.cells}), heading.level, heading.text)
        for heading in headings(whole(readme).text)
        if heading.text
    ]
    rows, _, title = max(ranked, default=(0, 0, ""))
    if rows >= max(_FEWEST_ROWS, _LEAST_SHARE * len(members)):
        lists = {"members": {"members": MANIFEST}, "readme": {"paths": [path], "table": title}}
        yield "Every member has a row in the README's table.", lists
