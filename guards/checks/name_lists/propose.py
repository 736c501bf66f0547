"""`[name-lists]`: a table in the README that lists the root workspace's members."""

from collections.abc import Iterator

from guards.cargo.workspace import MANIFEST
from guards.checks.proposal import Proposal, Trial
from guards.checks.search.excerpt import whole
from guards.checks.search.markdown import headings
from guards.repo.text import TextFile

_FEWEST_ROWS = 3
# A table with fewer of the members is a choice of them, and not meant to be whole.
_LEAST_SHARE = 0.75


def propose(trial: Trial) -> Iterator[Proposal]:
    model = trial.model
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
        value = {"rules": [{"all": ["members"], "in": ["readme"]}], "lists": lists}
        yield Proposal("name-lists", "Every member has a row in the README's table.", value)
