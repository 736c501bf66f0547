"""Locks written without cargo, for tests of what only reads them; and a look into any lock."""

import json

import tomli

CRATES_IO = "registry+https://github.com/rust-lang/crates.io-index"


def entry(name, version, source=CRATES_IO, needs=()):
    """One [[package]]. A `source` of None makes it local."""
    lines = ["[[package]]", f'name = "{name}"', f'version = "{version}"']
    if source:
        lines.append(f'source = "{source}"')
    if source and not source.startswith("git+"):
        lines.append(f'checksum = "{"0" * 64}"')
    if needs:
        lines += ["dependencies = [", *(f" {json.dumps(edge)}," for edge in needs), "]"]
    return "\n".join(lines) + "\n"


def lock_text(*entries, version=4):
    return "\n".join([f"version = {version}\n", *entries])


def locked_workspace(repo, folder, *packages):
    """A workspace that depends on `name version` crates.io packages, with a lock that fits."""
    pins = [package.split() for package in packages]
    name = folder.rpartition("/")[2].replace(".", "root")
    repo.workspace(
        folder, "\n".join(f'{crate} = "{version}"' for crate, version in pins), name=name
    )
    own = entry(name, "0.1.0", None, [crate for crate, _ in pins])
    repo.write(f"{folder}/Cargo.lock", lock_text(own, *(entry(*pin) for pin in pins)))


def packages(repo, folder):
    return tomli.loads(repo.read(f"{folder}/Cargo.lock").lstrip("\ufeff"))["package"]


def versions(repo, folder):
    """Each sourced crate's locked version; several are joined by spaces."""
    held = {}
    for package in packages(repo, folder):
        if "source" in package:
            held.setdefault(package["name"], []).append(package["version"])
    return {name: " ".join(found) for name, found in held.items()}


def sources(repo, folder, name):
    return [p.get("source") for p in packages(repo, folder) if p["name"] == name]
