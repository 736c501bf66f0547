import pytest

from guards.checks.search.markdown import headings


def table(*names, indent=""):
    return "".join(f"{indent}| {name} | x |\n" for name in ("Crate", "---", *names)).replace(
        "--- | x", "--- | ---"
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (table("_a_", "__b_c__", "d_e_f", "_g", "`_h_`"), ["a", "b_c", "d_e_f", "_g", "_h_"]),
        (f"So:\n\n{table('sample', indent='    ')}\n{table('a')}", ["a"]),
        (f"1. So:\n\n{table('a', indent='    ')}", ["a"]),
        (f"- One\n\nSo:\n\n{table('sample', indent='    ')}", []),
    ],
)
def test_a_table_reads_as_github_shows_it(text, names):
    [heading] = headings(f"# Crates\n\n{text}")
    assert [cell.text for cell in heading.cells] == names
