import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.licenses import canonicalize_license_expression

from guards.checks.licenses import spdx
from guards.checks.licenses.spdx import parse_expression


def test_the_common_identifiers_are_on_the_list():
    for name in spdx.COMMON_LICENSES:
        assert canonicalize_license_expression(name.lower()) == name


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("MIT/Apache-2.0", "MIT OR Apache-2.0"),
        ("mit  or (ISC)", "MIT OR ISC"),
        ("MIT OR ISC AND Zlib", "MIT OR (ISC AND Zlib)"),
        ("GPL-2.0+", "GPL-2.0-or-later"),
        ("eupl-1.2 with llvm-exception", "EUPL-1.2 WITH LLVM-exception"),
    ],
)
def test_spellings(written, meant):
    assert parse_expression(written) == parse_expression(meant)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("MIT OR", "expected a license at the end"),
        ("MIT Zlib", "expected AND or OR before `Zlib`"),
        ("(MIT", "expected `)`"),
        ("MIT)", "before `)`"),
        ("MIT +", "before `+`"),
        ("MIT, Zlib", "`MIT,` is no SPDX license"),
        ("MIT WITH Zlib", "no SPDX exception"),
        ("LLVM-exception", "no SPDX license"),
        ("(MIT) WITH LLVM-exception", "before `WITH`"),
        ("LicenseRef-a+", "no SPDX license"),
        ("(" * 51 + "MIT" + ")" * 51, "more than 50 deep"),
        ("MIT OR " * 2000 + "MIT", "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_faults(text, cause):
    with pytest.raises(ValueError, match=re.escape(cause)):
        parse_expression(text)


@pytest.mark.parametrize(
    ("stated", "required", "verdict"),
    [
        ("MIT", "MIT OR ISC", True),
        ("ISC/MIT", "MIT OR ISC", True),
        ("MIT OR ISC", "MIT", False),
        ("MIT", "MIT AND ISC", False),
    ],
)
def test_implies(stated, required, verdict):
    assert spdx.implies(parse_expression(stated), parse_expression(required)) is verdict


NAMES = ("MIT", "ISC", "Zlib")
EXPRESSIONS = st.recursive(
    st.sampled_from(NAMES),
    lambda inner: st.builds(
        str.format, st.sampled_from(["{} AND {}", "{} OR {}", "({} OR {})"]), inner, inner
    ),
    max_leaves=8,
)


@given(EXPRESSIONS, st.sets(st.sampled_from(NAMES)))
def test_verdicts_are_those_of_boolean_logic(text, allowed):
    expected = eval(text.lower(), {name.lower(): name in allowed for name in NAMES})
    unmet = spdx.unmet(parse_expression(text), [spdx.Term(name) for name in allowed])
    assert (not unmet) is expected


@given(st.lists(st.sampled_from([*NAMES, *"()+/ ", " AND ", " OR ", " WITH "]) | st.text()))
def test_any_text_is_refused_or_has_terms(pieces):
    with suppress(ValueError):
        assert list(spdx.terms(parse_expression("".join(pieces))))
