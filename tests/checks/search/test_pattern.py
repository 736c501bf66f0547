import signal

import pytest

from guards.checks.search import pattern
from guards.errors import CannotRun
from tests.checks.search.folder import Folder

SLOW = "(a|a)+$"


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.parametrize(
    ("guard", "config"),
    [
        ("pin-copies", f"[[pin-copies]]\nname = 'a'\ncopies = [{{ pattern = '{SLOW}' }}]"),
        (
            "pin-copies",
            f"[[pin-copies]]\nname = 'a'\ncopies = [{{ key = 'v', pattern = '{SLOW}' }}]",
        ),
    ],
)
def test_a_pattern_that_backtracks_is_stopped_and_named(tmp_path, monkeypatch, guard, config):
    monkeypatch.setattr(pattern, "LIMIT_SECONDS", 0.02)
    folder = Folder(tmp_path, guard, config, {"a.toml": f"v = '{'a' * 60}!'"})
    with pytest.raises(CannotRun) as caught:
        folder.check()
    assert str(caught.value).startswith("guards.toml:3:")
    assert f"the pattern `{SLOW}` ran out of time in a.toml" in str(caught.value)
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


@pytest.mark.parametrize(("written", "text"), [(r"\bv\d", "\u26a0\ufe0fv1"), ("v{e}", "v{e}")])
def test_a_pattern_means_what_it_means_to_pythons_re(tmp_path, written, text):
    config = f"[[pin-copies]]\nname = 'a'\ncopies = [{{ pattern = '{written}' }}]"
    report = Folder(tmp_path, "pin-copies", config, {"a.md": text}).check()
    assert (report.findings, report.counts["pin-copies"]["copies"]) == ([], 1)
