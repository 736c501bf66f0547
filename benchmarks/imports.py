"""`api-paths` on a file of nothing but `use` lines, against a file that has one."""

from benchmarks.measure import GUARDS, side_by_side
from benchmarks.subject import Subject

CONFIG = 'api-paths = [{ moved = { "gpu::memory" = "gpu::simt::memory" } }]'
STALE = "use gpu::memory::Buffer;\n"
LINES = 16_000
FILES = {
    "one line": STALE,
    "one stale": "use gpu::launch::Config;\n" * (LINES - 1) + STALE,
    "all stale": STALE * LINES,
}


def imports(subject: Subject) -> None:
    commands = []
    for name, text in FILES.items():
        root = subject.scratch / name
        root.mkdir()
        (root / "guards.toml").write_text(CONFIG)
        (root / "lib.rs").write_text(text)
        commands.append([*GUARDS, "api-paths", "--root", str(root)])
    least, *runs = side_by_side(subject.runs, *commands)
    for name, run in zip(list(FILES)[1:], runs, strict=True):
        print(
            f"api-paths, {LINES:,} `use` lines, {name}: {run.seconds:.2f} s;"
            f" one line: {least.seconds:.2f} s; ratio {run.seconds / least.seconds:.1f}"
        )
