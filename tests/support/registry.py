"""An offline stand-in for crates.io that real cargo resolves against and unpacks from."""

import gzip
import hashlib
import io
import json
import tarfile

import tomli


class Registry:
    def __init__(self, folder, cargo_home):
        self.folder = folder
        (folder / "index").mkdir(parents=True)
        cargo_home.mkdir(parents=True, exist_ok=True)
        (cargo_home / "config.toml").write_text(
            '[source.crates-io]\nreplace-with = "offline"\n'
            f"[source.offline]\nlocal-registry = {json.dumps(str(folder))}\n"
        )

    def publish(
        self, name, versions, dependencies=None, *, features=None, package=None, code="", **index
    ):
        """Publishes each of the space-separated versions.

        `dependencies` maps a name to a requirement, or to the fields of an index entry.
        `package` adds string keys to [package], and `index` overrides fields of the index line.
        `code` is its src/lib.rs.
        """
        entries = [_dependency(*item) for item in (dependencies or {}).items()]
        for version in versions.split():
            archive = _archive(name, version, entries, features or {}, package or {}, code)
            (self.folder / f"{name}-{version}.crate").write_bytes(archive)
            line = {
                "name": name,
                "vers": version,
                "deps": entries,
                "cksum": hashlib.sha256(archive).hexdigest(),
                "features": features or {},
                "yanked": False,
            }
            path = self.folder / "index" / _index_path(name.lower())
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(json.dumps(line | index) + "\n")

    def row(self, name, version):
        lines = (self.folder / "index" / _index_path(name.lower())).read_text().splitlines()
        return next(row for row in map(json.loads, lines) if row["vers"] == version)

    def publish_locked(self, folder):
        """Lists the crates that the locks below `folder` hold, with their checksums."""
        locks = (tomli.loads(path.read_text()) for path in folder.rglob("Cargo.lock"))
        held = (package for lock in locks for package in lock["package"] if "checksum" in package)
        for name, version, checksum in {(p["name"], p["version"], p["checksum"]) for p in held}:
            self.publish(name, version, cksum=checksum)


def _dependency(name, given):
    usual = {"features": [], "optional": False, "default_features": True, "kind": "normal"}
    return {"name": name, **usual, **({"req": given} if isinstance(given, str) else given)}


def _index_path(name):
    if len(name) < 3:
        return f"{len(name)}/{name}"
    return f"3/{name[0]}/{name}" if len(name) == 3 else f"{name[:2]}/{name[2:4]}/{name}"


def _archive(name, version, dependencies, features, package, code):
    fields = {"name": name, "version": version, "edition": "2021", **package}
    lines = [
        "[package]",
        *(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in fields.items()),
    ]
    lines += ["[features]", *(f"{k} = {json.dumps(v)}" for k, v in features.items())]
    for entry in dependencies:
        lines += [f"[dependencies.{entry['name']}]", f'version = "{entry["req"]}"']
        lines += [
            f"{key} = {json.dumps(entry[key])}" for key in ("optional", "package") if key in entry
        ]
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        files = {"Cargo.toml": "\n".join(lines), "src/lib.rs": code, "LICENSE": ""}
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text.encode())
            tar.addfile(member, io.BytesIO(text.encode()))
    return gzip.compress(buffer.getvalue(), mtime=0)
