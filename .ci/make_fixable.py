"""Makes a repository for check-install to fix, with a registry and advisories in $CARGO_HOME.

`k` has drifted in one of three workspaces, and neither version in use has the patch.
"""

import os
from pathlib import Path

from tests.support.advisories import AdvisoryDatabase
from tests.support.index import pinned_workspace
from tests.support.registry import Registry
from tests.support.repository import Repository

cargo_home, env = Path(os.environ["CARGO_HOME"]), dict(os.environ)
registry = Registry(cargo_home / "offline-registry", cargo_home)
registry.publish("k", "1.0.0 1.1.0 1.2.0")
AdvisoryDatabase(cargo_home / "advisory-db", env).add("k", ">=1.2.0", id_="RUSTSEC-2025-9001")

repo = Repository(Path.cwd() / "fixable", env)
for folder, version in {"a": "1.1.0", "b": "1.1.0", "c": "1.0.0"}.items():
    pinned_workspace(repo, registry, folder, {"k": "1"}, f"k {version}")
repo.write("guards.toml", "[advisories]\n")
repo.commit()
