"""The record that a fix keeps while it writes, so that a killed run can be undone."""

from typing import Any, NamedTuple

from guards.errors import Unreadable
from guards.repo import paths
from guards.repo.tree import Tree

RECORD_FOLDER = ".guards-recovery"
RECORD_PATH = f"{RECORD_FOLDER}/record.json"
RECORD_FORMAT = 1


class RecordEntry(NamedTuple):
    path: str
    # SHA-256 digests. `before` is None for a new file; otherwise it also names the copy of the
    # old bytes in the record's folder.
    before: str | None
    after: str


def encode_record(entries: list[RecordEntry]) -> bytes:
    import json

    record = {"format": RECORD_FORMAT, "files": [entry._asdict() for entry in entries]}
    return json.dumps(record, indent=1).encode()


def read_record(tree: Tree) -> list[RecordEntry] | None:
    data = tree.read(RECORD_PATH)
    if data is None:
        return None
    import json

    try:
        record = json.loads(data)
        if record["format"] != RECORD_FORMAT:
            cause = f"a newer guards wrote this record (format {record['format']}); upgrade"
            raise Unreadable(RECORD_PATH, cause)
        return [_entry(item) for item in record["files"]]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"the recovery record is damaged ({error}); its folder holds the old files"
        raise Unreadable(RECORD_PATH, cause) from None


def _entry(item: Any) -> RecordEntry:
    entry = RecordEntry(item["path"], item["before"], item["after"])
    if paths.leaves_root(entry.path) or paths.resolve("", entry.path) != entry.path:
        raise ValueError(f"`{entry.path}` is not a path within the repository")
    if not (entry.after.isalnum() and (entry.before is None or entry.before.isalnum())):
        raise ValueError(f"the digests of `{entry.path}` are not digests")
    return entry
