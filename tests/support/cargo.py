"""Real cargo behind a script that counts its calls or misbehaves, and git crates to depend on."""

import os
import shutil
import sys

import pytest

posix_only = pytest.mark.skipif(
    os.name != "posix", reason="needs POSIX names, links, modes or signals"
)


def _program(path, source):
    if os.name == "nt":
        # An .exe that starts a child, as rustup's shim does.
        from distlib.scripts import ScriptMaker

        maker = ScriptMaker(None, str(path.parent))
        maker.clobber, maker.variants = True, {""}
        maker.script_template = source.replace("%", "%%")
        return maker.make(f"{path.name} = unused:unused")[0]
    path.write_text(f"#!{sys.executable} -S\n{source}")
    path.chmod(0o755)
    return str(path)


class WrappedCargo:
    """`before` and `after` are Python, run around real cargo. They see `call`, from 1, and `lock`."""

    def __init__(self, folder, before="", after=""):
        folder.mkdir(exist_ok=True)
        self._log = folder / "calls"
        self._log.write_text("")
        source = (
            "import os, signal, subprocess, sys, time\n"
            f"with open({str(self._log)!r}, 'a') as log: print(os.getcwd(), *sys.argv[1:], file=log)\n"
            f"call = len(open({str(self._log)!r}).readlines())\n"
            "lock = sys.argv[sys.argv.index('--manifest-path') + 1][:-4] + 'lock'\n"
            f"{before}\n"
            f"status = subprocess.call([{shutil.which('cargo')!r}, *sys.argv[1:]])\n"
            f"{after}\n"
            "sys.exit(status)\n"
        )
        self.env = {"CARGO": _program(folder / "cargo", source)}

    @property
    def calls(self):
        return self._log.read_text().splitlines()


class Upstream:
    """A git repository of crates. `crates` maps each name to its dependency lines."""

    def __init__(self, repository, crates, version="0.1.0"):
        self.repository = repository
        self.crates = crates
        self.url = repository.root.as_uri()
        self.first = self.release(version)

    def release(self, version, tag=None):
        for name, dependencies in self.crates.items():
            self.repository.package(name, dependencies, version=version)
        commit = self.repository.commit(version)
        if tag:
            self.repository.git("tag", "-f", tag)
        return commit

    def pin(self, kind="branch", name="main"):
        return f'{{ git = "{self.url}", {kind} = "{name}" }}'
