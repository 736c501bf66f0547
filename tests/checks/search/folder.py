"""One guard run in this process on a folder, for tests of very many small cases."""

from guards.checks.registry import CONFIG_SHAPE, GUARDS
from guards.checks.run import build_model, run_guards
from guards.commands.fix import fix_of
from guards.config.config import Config
from guards.edit.fix_run import FixRun
from guards.edit.transaction import Transaction
from guards.repo.worktree import WorkingTree


class Folder:
    def __init__(self, root, guard, config, files):
        self.root, self.guard = root, GUARDS[guard]
        self.config = Config(CONFIG_SHAPE, data=config.encode())
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def check(self):
        model = build_model(WorkingTree(self.root), self.config)
        return run_guards(model, self.config, [self.guard])

    def found(self):
        """Each finding as (code without its guard, subject, ["path:line:column", ...])."""
        return [
            (
                f.code.partition("/")[2],
                f.subject,
                [f"{at.path}:{at.line}:{at.column}" for at in f.locations],
            )
            for f in self.check().findings
        ]

    def undecided(self):
        return [tuple(each) for each in self.check().undecided[self.guard.name]]

    def fix(self):
        """Writes the fix, and returns the new bytes of each file that changed."""
        transaction = Transaction(WorkingTree(self.root), self.config.exclude)
        fix_of(self.guard, FixRun(self.config, transaction, None, None))
        changes = {path: change.after for path, change in transaction.changes.items()}
        for path, data in changes.items():
            (self.root / path).write_bytes(data)
        return changes
