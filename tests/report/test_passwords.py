import pytest

from guards.report.terminal import without_passwords


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("`sparse+http://ci:sesame@host:80/a`", "`sparse+http://***@host:80/a`"),
        ("git+https://token@host/a?rev=b@c", "git+https://***@host/a?rev=b@c"),
        ("HTTPS://a@b:se@me@host", "HTTPS://***@host"),
        ("ssh://me:sesame@host/a", "ssh://***@host/a"),
        ("ssh://git@host:22/a", None),
        ("https://host/a@1.0 and k@1.0", None),
        (r'["https://host\nk@1.0", "https://host","k@1.0"]', None),
    ],
)
def test_only_the_credentials_go(text, shown):
    assert without_passwords(text) == (shown or text)


@pytest.mark.parametrize("form", ["text", "json", "markdown", "github", "sarif"])
def test_no_format_of_a_check_has_the_password(repo, form, tmp_path):
    repo.workspace("a", 'k = { git = "https://ci:sesame@example.invalid/k", tag = "1" }')
    repo.workspace("b", 'k = { git = "https://ci:sesame@example.invalid/fork", tag = "1" }')
    repo.write("guards.toml", '[[shared-pins]]\ncrates = ["k"]\nauthority = "a/Cargo.toml"\n')
    summary = tmp_path / "summary.md"
    summary.touch()
    result = repo.guards("shared-pins", "--format", form, env={"GITHUB_STEP_SUMMARY": str(summary)})
    said = result.stdout + result.stderr + summary.read_text("utf-8")
    assert (result.status, "example.invalid/fork" in said, "sesame" in said) == (1, True, False)
