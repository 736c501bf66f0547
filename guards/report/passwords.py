"""Keeping the credentials in a registry's or a repository's URL out of every report."""

import re

# Over HTTP a token may stand in place of the user's name, so that goes too.
_CREDENTIALS = re.compile(r"""(?i)(https?://|://(?=[^\s/@:"`\\]*+:))[^\s/?#"`\\]+@""")


def without_passwords(text: str) -> str:
    return _CREDENTIALS.sub(r"\1***@", text)
