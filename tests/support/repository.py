"""A temporary git repository, and the real command run in it."""

import json
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

PROJECT = Path(__file__).resolve().parents[2]
GUARDS = [sys.executable, "-m", "guards"]


class Result:
    def __init__(self, completed):
        self.status = completed.returncode
        self.stdout = completed.stdout.decode(errors="replace").replace("\r\n", "\n")
        self.stderr = completed.stderr.decode(errors="replace").replace("\r\n", "\n")
        assert "Traceback (most recent call last)" not in self.stderr, self.stderr

    def __repr__(self):
        return f"exit {self.status}\n{self.stdout}\n{self.stderr}"

    @property
    def json(self):
        assert self.stdout, self
        return json.loads(self.stdout)

    @property
    def findings(self):
        return self.json["findings"]

    @property
    def summary(self):
        """Each finding as (code, subject, [path, ...])."""
        return [
            (f["code"], f["subject"], [at["path"] for at in f["locations"]]) for f in self.findings
        ]


class Repository:
    def __init__(self, root, env, rustc_info=None):
        """`rustc_info` is a folder where cargo may keep what `rustc -vV` said, for later tests."""
        self.root = root
        self._resolving = {"CARGO_TARGET_DIR": str(rustc_info)} if rustc_info else {}
        self.env = env
        root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-qb", "main")

    def write(self, path, content):
        """Text is dedented and written as UTF-8 with its own line ends; bytes go as they are."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode()
        target.write_bytes(data)

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def edit(self, path, old, new):
        text = self.read(path)
        assert old in text, f"{old!r} is not in {path}"
        self.write(path, text.replace(old, new).encode())

    def package(self, folder, dependencies="", *, name=None, version="0.1.0", more=""):
        """A package. `more` follows its dependencies."""
        name = name or Path(folder).name or "root"
        head = f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n'
        parts = [head, f"[dependencies]\n{dedent(dependencies).strip()}\n", dedent(more).lstrip()]
        self.write(f"{folder}/Cargo.toml", "\n".join(filter(None, parts)))
        self.write(f"{folder}/src/lib.rs", "")

    def workspace(self, folder, dependencies="", *, more="", **package):
        """A package that is a workspace of its own."""
        self.package(folder, dependencies, more=f"[workspace]\n{dedent(more)}", **package)

    def snapshot(self):
        """Every file's bytes, for showing what a command changed."""
        return {
            path.relative_to(self.root).as_posix(): path.read_bytes()
            for path in self.root.rglob("*")
            if path.is_file() and ".git" not in path.relative_to(self.root).parts
        }

    def changed_since(self, snapshot):
        now = self.snapshot()
        return sorted(path for path in {*now, *snapshot} if now.get(path) != snapshot.get(path))

    def run(self, *command, cwd=".", env=None):
        completed = subprocess.run(
            [str(word) for word in command],
            cwd=self.root / cwd,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=300,
        )
        return Result(completed)

    def git(self, *arguments, cwd="."):
        result = self.run("git", *arguments, cwd=cwd)
        assert result.status == 0, result
        return result.stdout.strip()

    def commit(self, message="change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def guards(self, *arguments, **options):
        return self.run(*GUARDS, *arguments, **options)

    def check(self, *arguments, **options):
        """Runs `guards` with JSON output, so that the result has `findings` and `summary`."""
        return self.guards(*arguments, "--format", "json", **options)

    def cargo(self, folder, *arguments):
        only_resolves = arguments[0] in ("update", "generate-lockfile", "metadata", "tree")
        return self.run(
            "cargo", *arguments, cwd=folder, env=self._resolving if only_resolves else {}
        )

    def lock(self, folder, *pins):
        """Has cargo write the workspace's lock, then set each `name@version` in turn."""
        steps = [("update", "--workspace")]
        steps += [("update", name, "--precise", v) for name, v in (p.rsplit("@", 1) for p in pins)]
        for step in steps:
            result = self.cargo(folder, *step)
            assert result.status == 0, result

    def cargo_accepts(self, folder):
        return self.cargo(folder, "update", "--workspace", "--locked").status == 0
