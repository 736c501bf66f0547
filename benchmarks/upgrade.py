"""Times `upgrade`, less its builds, beside `bump` on real repositories.

    python -m benchmarks.upgrade REPOSITORY...

It needs the registry. Locks with any other source than crates.io are left out.
"""

import re
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import side_by_side
from benchmarks.solver import Trial


def main() -> None:
    for repository in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            trial = Trial(repository.resolve(), Path(scratch))
            commands = ("upgrade", "--no-build"), ("bump",)
            previews = (trial.subject.guards(trial.root, *each, "--preview") for each in commands)
            upgrade, bump = side_by_side(3, *previews)
            moved = re.search(r"would upgrade (\d+)", upgrade.stdout)
            print(
                f"{trial.name}: {moved[1] if moved else 0} crates in {upgrade.seconds:.1f} s;"
                f" bump: {bump.seconds:.1f} s; ratio {upgrade.seconds / bump.seconds:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
