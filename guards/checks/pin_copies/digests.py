"""A version that is only a label, because a digest or a commit beside it picks what is used."""

import re

from guards.checks.pin_copies.copies import Copy

_REACH = 1000
# `rust:1.89-slim@sha256:...`
_REST_OF_IMAGE = r"[\w.:/${}-]*+@sha(?:256|512):"
# `uses: owner/action@<commit>  # v1.89`
_COMMIT_AND_COMMENT = r"""\b[0-9a-f]{40}["']?[ \t]+#[^\n]*\Z"""
# `digest: sha256:...` or `sha256 = "..."`, as a key beside the version's.
_DIGEST_KEY = r"""(?i)["']?(?:digest|sha256|sha512|hash|checksum)["']? *[:=] *\S*[\w+/]{40}"""
_ASSIGNMENT = r"""(\w+)[=:][ "']*[\w.:/-]*\Z"""


def is_tied_to_digest(copy: Copy) -> bool:
    text = copy.file.text
    *above, before = text[max(0, copy.start - _REACH) : copy.start].split("\n")
    after, *below = text[copy.end : copy.end + _REACH].split("\n")
    if re.match(_REST_OF_IMAGE, after) or re.search(_COMMIT_AND_COMMENT, before):
        return True
    # `ARG RUST=1.89`, and later `FROM rust:${RUST}@sha256:...`
    variable = re.search(_ASSIGNMENT, before) if "@sha" in text else None
    if variable and re.search(rf"\$\{{?{variable[1]}\b{_REST_OF_IMAGE}", text):
        return True
    # The digest follows the key that it belongs to, on the same line or within two.
    indent = re.sub(r"(?s)[^ \t-].*", "", before).replace("-", " ")
    siblings = [after.lstrip("\"',; ")]
    for line in below[:2]:
        if not line.startswith(indent) or not line.strip():
            break
        siblings.append(line[len(indent) :])
    siblings += [line[len(indent) :] for line in above[-1:] if line.startswith(indent + "digest")]
    return any(re.match(_DIGEST_KEY, line) for line in siblings)
