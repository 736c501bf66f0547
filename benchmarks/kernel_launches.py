"""Times `guards kernel-launches` on real repositories, and sees how many planted faults it finds.

    python -m benchmarks.kernel_launches REPOSITORY... [--runs N] [--seed N] [--missed]

The guard is timed as a whole process, beside one that only parses every Rust file. Then each
decided launch loses one argument, and each name that such a launch loads has one letter changed.
The mutants live in memory, so the repositories are not changed. The status is 1 if fewer than 85%
of the launches are decided, or fewer than 95% of the mutants are caught.
"""

import argparse
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from benchmarks.measure import GUARDS, side_by_side
from guards.checks.kernel_launches.host.project import HostProject
from guards.checks.kernel_launches.host.survey import survey
from guards.checks.kernel_launches.host.syntax import HostPosition
from guards.checks.kernel_launches.verdicts import LaunchChecker, LaunchSite
from guards.checks.registry import CONFIG_SHAPE
from guards.checks.run import build_model, choose_guards, run_guards
from guards.config.config import Config
from guards.finding import Finding
from guards.native.kernels import SUFFIXES
from guards.repo.worktree import WorkingTree
from guards.rust.parser import parts, text_of

CONFIG = b"[[kernel-launches]]\n"
# Names are changed a few at a time, since the guard trusts a module by its other names.
NAME_ROUNDS = 8
BARE_PARSE = """
import sys, tree_sitter, tree_sitter_rust
rust = tree_sitter.Parser(tree_sitter.Language(tree_sitter_rust.language()))
for path in sys.stdin.read().split("\\0"):
    with open(path, "rb") as file:
        rust.parse(file.read())
"""


class Mutant(NamedTuple):
    """Its text is as long as what it replaces, so that no line moves."""

    path: str
    start: int
    text: bytes
    # Of the launch that loses an argument, or of the name.
    line: int
    # The changed word, if a name is changed.
    word: str = ""

    def is_caught(self, findings: list[Finding]) -> bool:
        if self.word:
            return any(self.word in f.subject and "unknown" in f.code for f in findings)
        places = (at for f in findings if f.code.endswith("arity") for at in f.locations)
        return any((at.path, at.line) == (self.path, self.line) for at in places)


class MutatedTree(WorkingTree):
    mutants: tuple[Mutant, ...] = ()

    def read(self, path: str) -> bytes | None:
        data = super().read(path)
        for mutant in self.mutants:
            if data and mutant.path == path:
                data = data[: mutant.start] + mutant.text + data[mutant.start + len(mutant.text) :]
        return data


def findings_with(root: Path, mutants: list[Mutant]) -> list[Finding]:
    tree = MutatedTree(root)
    tree.mutants = tuple(mutants)
    config = Config(CONFIG_SHAPE, data=CONFIG)
    guards = choose_guards(config, ["kernel-launches"])
    return run_guards(build_model(tree, config), config, guards).findings


def launches_of(root: Path) -> list[LaunchSite]:
    model = build_model(WorkingTree(root), Config(CONFIG_SHAPE, data=CONFIG))
    project = HostProject(model)
    held = [path for path in model.files.checked if path.endswith(SUFFIXES)]
    return [
        site for site in LaunchChecker(survey(project), project, held).sites() if site.is_launch
    ]


def line_of(place: HostPosition) -> int:
    return place.written.file.position(place.offset)[0]


def descendants(node: Node) -> Iterator[Node]:
    yield node
    for child in node.named_children:
        yield from descendants(child)


def elements(listed: Node) -> list[tuple[int, int]]:
    """The span of each element between brackets, with its comma."""
    spans, start = [], None
    for child in listed.children[1:]:
        if child.type == "," or child == listed.children[-1]:
            spans += [(start, child.end_byte - (child.type != ","))] if start else []
            start = None
        elif start is None and "comment" not in child.type:
            start = child.start_byte
    return spans


def argument_spans(place: HostPosition, after: int) -> list[tuple[int, int]]:
    """The arguments that are written for a launch, found by their syntax alone."""
    source, byte = place
    call = source.root.descendant_for_byte_range(byte, byte + 1)
    while call and call.type not in ("call_expression", "macro_invocation"):
        call = call.parent
    function = call
    while function and function.type != "function_item":
        function = function.parent
    if not (call and function):
        return []
    if call.type == "macro_invocation":
        return elements(parts(call)[-1])[-1:]
    before = [node for node in descendants(function) if node.start_byte < byte]
    last = parts(parts(call)[-1])[-1]
    lets = (node for node in reversed(before) if node.type == "let_declaration")
    name = re.sub(r"^&(?:mut )?", "", text_of(last))
    named = next((n for n in lets if text_of(n.child_by_field_name("pattern")) == name), None)
    listed = named.child_by_field_name("value") if named else last
    if listed and listed.type in ("tuple_expression", "array_expression"):
        return elements(listed)
    if listed and text_of(listed).startswith("vec!"):
        return elements(parts(listed)[-1])
    pushes = (
        (field.children[-2].start_byte, node.end_byte)
        for node in before
        if node.type == "call_expression"
        and (field := node.children[0]).type == "field_expression"
        and text_of(field.children[-1]) == "arg"
    )
    return [span for span in pushes if span[0] > after]


def dropped_arguments(sites: list[LaunchSite], chance: random.Random) -> Iterator[Mutant]:
    places = sorted({s.place.in_file for s in sites}, key=lambda at: (at.source.file.path, at.byte))
    sound = {site.place.in_file for site in sites if not (site.doubt or site.misfits)}
    taken: set[tuple[str, int]] = set()
    for previous, place in zip([None, *places], places, strict=False):
        path = place.source.file.path
        after = previous.byte if previous and previous.source is place.source else 0
        spans = argument_spans(place, after) if place in sound else []
        if spans and (path, spans[0][0]) not in taken:
            taken.add((path, spans[0][0]))
            start, end = chance.choice(spans)
            blank = re.sub(rb"[^\n]", b" ", place.source.data[start:end])
            yield Mutant(path, start, blank, line_of(place))


def changed_names(sites: list[LaunchSite], chance: random.Random) -> Iterator[Mutant]:
    decided = (site for site in sites if site.names and not site.doubt)
    places = dict.fromkeys(chance.choice(site.names).place.in_file for site in decided)
    for place in places:
        literal = re.compile(rb'"[^"]*"|\w+').match(place.source.data, place.byte)
        found = re.finditer(rb"\{\w*\}|([A-Za-z]\w*)", literal[0] if literal else b"")
        if word := max((each for each in found if each[1]), key=lambda w: len(w[1]), default=None):
            at = chance.choice([i for i, c in enumerate(word[1].decode()) if c.isalpha()])
            letter = chance.choice([c for c in b"abcdefghijklmnopqrstuvwxyz" if c != word[1][at]])
            text = word[1][:at] + bytes([letter]) + word[1][at + 1 :]
            path = place.source.file.path
            yield Mutant(path, place.byte + word.start(), text, line_of(place), text.decode())


def seconds(root: Path, runs: int) -> tuple[float, float]:
    """The CPU time of the guard, and that of tree-sitter alone."""
    rust = [str(root / path) for path in WorkingTree(root).files if path.endswith(".rs")]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "guards.toml")
        config.write_bytes(CONFIG)
        guard = [*GUARDS, "kernel-launches", "--root", str(root), "--config", str(config)]
        bare = [sys.executable, "-c", BARE_PARSE]
        ours, theirs = side_by_side(runs, guard, bare, given="\0".join(rust))
    return ours.cpu_seconds, theirs.cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=5, help="of the timing; 0 leaves it out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--missed", action="store_true", help="list the mutants that survive")
    options = parser.parse_args()

    print(
        "repository      launches  decided  findings  arguments      names  CPU s  parse s  ratio"
    )
    launches = decided = planted = caught = 0
    for root in map(Path.resolve, options.repositories):
        chance = random.Random(options.seed)
        sites = launches_of(root)
        drops, names = list(dropped_arguments(sites, chance)), list(changed_names(sites, chance))
        missed = []
        for batch in filter(None, (drops, *(names[n::NAME_ROUNDS] for n in range(NAME_ROUNDS)))):
            findings = findings_with(root, batch)
            missed += [mutant for mutant in batch if not mutant.is_caught(findings)]
        own = sum(not site.doubt for site in sites)
        shares = (f"{len(set(each) - set(missed))}/{len(each)}" for each in (drops, names))
        row = f"{root.name:<14}{len(sites):>10}{own:>9}{len(findings_with(root, [])):>10}"
        row += "".join(f"{share:>11}" for share in shares)
        if options.runs:
            ours, theirs = seconds(root, options.runs)
            row += f"{ours:>7.2f}{theirs:>9.2f}{ours / theirs:>7.1f}"
        print(row, flush=True)
        for mutant in missed if options.missed else ():
            print(f"  missed {mutant.path}:{mutant.line} {mutant.word or 'an argument'}")
        launches, decided = launches + len(sites), decided + own
        planted += len(drops) + len(names)
        caught += len(drops) + len(names) - len(missed)
    print(f"{decided} of {launches} launches decided, {caught} of {planted} mutants caught")
    sys.exit(not planted or decided < 0.85 * launches or caught < 0.95 * planted)


if __name__ == "__main__":
    main()
