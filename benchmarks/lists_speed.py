"""Times `name-lists` and `text-rules` against the other guards, as whole processes, side by side.

    python -m benchmarks.lists_speed REPOSITORY LISTS_CONFIG OTHER_CONFIG [--runs N]

LISTS_CONFIG configures those two, and OTHER_CONFIG the rest. The repository is not changed.
"""

import argparse
import json
from pathlib import Path

from benchmarks.measure import GUARDS, side_by_side


def compare(root: Path, lists_config: Path, other_config: Path, runs: int) -> None:
    common = ["--format", "json", "--root", str(root.resolve()), "--config"]
    ours, others = side_by_side(
        runs,
        [*GUARDS, "name-lists", "text-rules", *common, str(lists_config.resolve())],
        [*GUARDS, *common, str(other_config.resolve())],
    )
    report = json.loads(ours.stdout)
    print(f"{report['guards']}, {len(report['findings'])} findings")
    print(f"median of {runs:<3}  these two   the others   ratio")
    for index, name in enumerate(("wall", "CPU")):
        one, other = ours[index], others[index]
        print(f"{name:<13}    {one:.3f} s      {other:.3f} s    {one / other:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("repository", "lists_config", "other_config"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--runs", type=int, default=11)
    options = parser.parse_args()
    compare(options.repository, options.lists_config, options.other_config, options.runs)


if __name__ == "__main__":
    main()
