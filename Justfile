set positional-arguments

bin := if os_family() == "windows" { ".venv/Scripts" } else { ".venv/bin" }
python := if os_family() == "windows" { "python" } else { "python3" }

# Check a repository
check-guards root="testdata/clean": _venv
    {{ bin }}/guards --root {{ quote(root) }}

# Align a repository's locks
align root="testdata/clean": _venv
    {{ bin }}/guards --align --root {{ quote(root) }}

# Run the tests
test *arguments: _venv
    {{ bin }}/pytest -n auto "$@"

# Time guards against what it replaces, on a repository or else on a generated one
bench *arguments: _venv
    {{ bin }}/python -m benchmarks.bench "$@"

# Check style, types and layers
lint: _venv
    {{ bin }}/ruff check .
    {{ bin }}/ruff format --check .
    {{ bin }}/mypy
    {{ bin }}/lint-imports

_venv:
    @cmp -s pyproject.toml .venv/pyproject.toml || { {{ python }} -m venv .venv && {{ bin }}/python -m pip install -q -e ".[dev]" && cp pyproject.toml .venv/; }
