"""Workspaces whose locks are written from a registry's own rows, which spares the calls to cargo."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.locks import CRATES_IO, versions


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%SZ")


def pinned_workspace(repo, registry, folder, dependencies, *pins, rust_version=None):
    """`dependencies` maps names to requirements. `pins` are `name version`, one for each name."""
    lines = "\n".join(f'{name} = "{wanted}"' for name, wanted in dependencies.items())
    repo.workspace(folder, lines)
    if rust_version:
        repo.edit(f"{folder}/Cargo.toml", "edition", f'rust-version = "{rust_version}"\nedition')
    entries = [_entry(folder.rpartition("/")[2], "0.1.0", None, dependencies)]
    for name, version in map(str.split, pins):
        row = registry.row(name, version)
        entries.append(_entry(name, version, row["cksum"], [d["name"] for d in row["deps"]]))
    repo.write(f"{folder}/Cargo.lock", "\n".join(["version = 3\n", *sorted(entries)]))


def _entry(name, version, checksum, needs):
    lines = ["[[package]]", f'name = "{name}"', f'version = "{version}"']
    lines += [f'source = "{CRATES_IO}"', f'checksum = "{checksum}"'] if checksum else []
    lines += ["dependencies = [", *(f" {json.dumps(n)}," for n in sorted(needs)), "]"] * bool(needs)
    return "\n".join(lines) + "\n"


def held(repo, crate, folders="abc"):
    return [versions(repo, folder).get(crate) for folder in folders]
