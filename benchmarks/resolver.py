"""Holds the resolver to rustc: a path in code that compiles must not be called missing.

    python -m benchmarks.resolver REPOSITORY...

It takes every import and path in the repository's code that starts at a path dependency.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Query, QueryCursor

from guards.cargo.model import Model
from guards.checks.api_paths.unresolved import package_around
from guards.policy.folders import is_own_code
from guards.repo.files import Files
from guards.repo.patterns import Patterns
from guards.repo.text import TextFile
from guards.repo.worktree import WorkingTree
from guards.rust import RustPath, spell
from guards.rust.parser import ParsedFile, imports_of, language, path_of
from guards.rust.resolve import Resolver
from guards.rust.sources import Sources

_PATHS = "(use_declaration) @use [(scoped_identifier) (scoped_type_identifier)] @path"


def paths_in(file: TextFile) -> Iterator[RustPath]:
    found = QueryCursor(Query(language(), _PATHS)).captures(ParsedFile(file).root)
    yield from (leaf.path for node in found.get("use", ()) for leaf in imports_of(node))
    for node in found.get("path", ()):
        if node.parent and not node.parent.type.startswith(("scoped_", "use_")):
            yield path_of(node)


def main() -> None:
    for root in map(Path, sys.argv[1:]):
        model = Model(Files(WorkingTree(root), Patterns([])))
        sources, resolver, tally, seen = Sources(model), Resolver(), Counter[str](), set()
        for name in (path for path in model.files.checked if path.endswith(".rs")):
            file, package = model.files.text(name), package_around(model, name)
            if not (isinstance(file, TextFile) and package and is_own_code(name)):
                continue
            by_path = (each for each in package.dependencies if each.pin.form == "path")
            used = {each.key.replace("-", "_"): sources.of(package, each) for each in by_path}
            for path in paths_in(file) if any(key in file.text for key in used) else ():
                source = used.get(path[0]) if path[1:] else None
                if source and (source, path) not in seen and (library := sources.open(source)):
                    seen.add((source, path))
                    meaning = resolver.judge(library, path, must_be_public=True).meaning
                    kind = "found" if meaning.items else "undecided" if meaning.doubt else "MISSING"
                    tally[kind] += 1
                    if kind == "MISSING":
                        print(f"  {name}: {spell(path)}")
        print(root.name, dict(tally), flush=True)


if __name__ == "__main__":
    main()
