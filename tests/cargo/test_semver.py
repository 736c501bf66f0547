import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.cargo.semver import parse_requirement, parse_version

MATCHING = """
1.2 1.9.0 | 0.2 0.2.9 | 0.0.3 0.0.3 | 0.0 0.0.9 | 0 0.9.0 | ~1 1.9.0 | ~1.2 1.2.7 | 1.x 1.5.0
=1.2 1.2.7 | <=1.2 1.2.7 | =1.0.0+a 1.0.0+b | >=1.0.0-rc.1 1.0.0-rc.2 | >1.0.0-rc.9 1.0.0-rc.10
"""
NOT_MATCHING = """
1.2 2.0.0 | 0.2 0.3.0 | 0.0.3 0.0.4 | 0.0 0.1.0 | ~1.2 1.3.0 | 1.2.* 1.3.0 | * 1.0.0-a | >1.2 1.2.7
>=1.0.0 1.0.0-1 | >=1.0.0-rc.1 1.1.0-rc.1 | >1.0.0-rc9 1.0.0-rc10 | >=1,<1.5 1.5.0
"""


def pairs(table, matches):
    return [(*pair.split(), matches) for pair in table.strip().replace("\n", "|").split("|")]


@pytest.mark.parametrize(
    ("requirement", "version", "matches"), pairs(MATCHING, True) + pairs(NOT_MATCHING, False)
)
def test_matching(requirement, version, matches):
    assert parse_requirement(requirement).matches(parse_version(version)) == matches


@pytest.mark.parametrize(
    "text",
    [
        "",
        "==1.0.0",
        "!=1.0.0",
        "~=1.0",
        "v1",
        "1 || 2",
        ">=1 <2",
        "1.*.3",
        "*, <2",
        "01.0",
        "1.0-a",
        "1,",
        "1.0.0-01",
    ],
)
def test_what_cargo_refuses_is_refused(text):
    with pytest.raises(ValueError, match=r"requirement|leading zero"):
        parse_requirement(text)


def test_order():
    texts = [
        "0.9.0",
        "1.0.0-1",
        "1.0.0-alpha",
        "1.0.0-alpha.2",
        "1.0.0-alpha.10",
        "1.0.0-alpha.beta",
        "1.0.0",
        "1.0.0+b",
        "1.10.0",
    ]
    assert [v.text for v in sorted(map(parse_version, reversed(texts)))] == texts


@given(st.text("0123456789.-+*xa^~=<>, ", max_size=14) | st.text(max_size=8))
def test_any_text_is_parsed_or_refused(text):
    for parse in (parse_version, parse_requirement):
        try:
            assert parse(text).text == text
        except ValueError as error:
            assert str(error)


OPERATORS = ["", "^", "~", "=", ">", ">=", "<", "<="]
NUMBERS = [
    "0",
    "1",
    "0.0",
    "0.1",
    "1.1",
    "0.0.1",
    "0.1.1",
    "1.0.0",
    "1.1.1",
    "1.1.1-rc.1",
    "1.*",
    "0.1.x",
]
COMPARATORS = [operator + number for operator in OPERATORS for number in NUMBERS]
RELEASES = [".".join(parts) for parts in itertools.product("012", repeat=3)]


@given(st.lists(st.sampled_from(COMPARATORS), min_size=1, max_size=2), st.sampled_from(COMPARATORS))
def test_the_same_meaning_takes_the_same_releases(first, second):
    one, other = parse_requirement(", ".join(first)), parse_requirement(second)
    agree = all(one.matches(v) == other.matches(v) for v in map(parse_version, RELEASES))
    assert agree or not one.means_the_same_as(other)
    assert one.means_the_same_as(parse_requirement(" , ".join(reversed(first))))


def test_matching_agrees_with_real_cargo(repo, registry):
    """Cargo takes a probe at 1.1.0 only if that can have the one release of its `held`."""
    rng = random.Random(1)
    candidates = [*RELEASES, *["1.1.1-rc.0", "1.1.1-rc.1", "1.1.1-rc.2", "1.1.2-rc.1"] * 3]
    cases = [
        (", ".join(rng.sample(COMPARATORS, rng.choice([1, 1, 2]))), rng.choice(candidates))
        for _ in range(1500)
    ]
    for index, (requirement, version) in enumerate(cases):
        registry.publish(f"held{index}", version)
        registry.publish(f"probe{index}", "1.0.0")
        registry.publish(f"probe{index}", "1.1.0", {f"held{index}": requirement})
    repo.workspace("ex", "\n".join(f'probe{index} = "1"' for index in range(len(cases))))
    repo.lock("ex")
    lock = repo.read("ex/Cargo.lock")
    by_cargo = [f'name = "held{index}"' in lock for index in range(len(cases))]
    ours = [parse_requirement(r).matches(parse_version(v)) for r, v in cases]
    assert [case for case, a, b in zip(cases, by_cargo, ours, strict=True) if a != b] == []
    assert 200 < sum(by_cargo) < 1300
