"""What the guards that search free text have in common."""

from collections import Counter
from collections.abc import Iterable, Iterator

from guards.config import CONFIG_NAME
from guards.config.config import Config
from guards.repo.files import Files, Reader
from guards.repo.text import TextFile
from guards.words import count

BEHIND_LINK = "a file behind a symlink is never written"


def searchable_files(reader: Reader, config: Config, selected: Iterable[str]) -> Iterator[TextFile]:
    """Yield the selected text files, except the config, whose patterns would match themselves."""
    for path in selected:
        if path not in (config.path, CONFIG_NAME):
            file = reader.take(reader.files.searched_text(path))
            if file and not file.is_binary and reader.take(file.nul_byte() or file):
                yield file


def duplicate_symlinks(files: Files, found: Iterable[TextFile]) -> set[str]:
    """Return the paths of the symlinks that have the same text as another of these files."""
    by_path = {file.path: file for file in found}
    links = sorted(filter(files.tree.is_link, by_path))
    if not links:
        return set()
    seen = {by_path[path].text for path in by_path.keys() - links}
    repeats = set()
    for path in links:
        if by_path[path].text in seen:
            repeats.add(path)
        seen.add(by_path[path].text)
    return repeats


def fix_advice(
    fixable: int, refusals: Iterable[str], verb: str = "rewrites", noun: str = "place"
) -> str:
    """Return help text on what `--fix` does, and why it leaves each of the other places."""
    done = [f"`guards --fix` {verb} {count(fixable, noun)}"] if fixable else []
    left = [f"`--fix` leaves {count(n, noun)}: {why}" for why, n in Counter(refusals).items()]
    return "; ".join(done + left)
