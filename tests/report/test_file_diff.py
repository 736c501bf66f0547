from hypothesis import given
from hypothesis import strategies as st

from guards.fix_result import FileChange
from guards.report.file_diff import unified_diff

LINES = st.lists(st.sampled_from([*"aabcdefgh", "", "+x"]), min_size=1, max_size=30)


def diff(before, after):
    data = ("".join(f"{line}\n" for line in lines).encode() for lines in (before, after))
    return list(unified_diff("f", FileChange(*data)))[2:]


@given(LINES, LINES)
def test_the_diff_leads_from_one_side_to_the_other(before, after):
    made, at = [], 0
    for line in diff(before, after):
        if line.startswith("@@"):
            start = int(line.split()[1][1:].partition(",")[0]) - 1
            made, at = made + before[at:start], start
            continue
        if line[0] != "+":
            assert before[at] == line[1:]
            at += 1
        if line[0] != "-":
            made.append(line[1:])
    assert made + before[at:] == after


def test_only_the_changed_lines_of_a_large_file_show_as_changed():
    before = [line for n in range(8000) for line in (f"use old::{n};", "")]
    after = [line.replace("old", "new") for line in before]
    assert [line[0] for line in diff(before, after)].count("-") == 8000
