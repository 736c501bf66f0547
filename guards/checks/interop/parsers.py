"""tree-sitter, which is the optional extra `ffi`."""

import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from guards.errors import CannotRun

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

INSTALL_COMMAND = "pip install 'cargo-guards[ffi]'"
# Recovery from errors is slower than linear. A longer type is left undecided.
_LONGEST_SOURCE = 2000


@cache
def _parsers() -> "dict[str, Parser]":
    from tree_sitter import Language, Parser

    grammars = {name: import_module(f"tree_sitter_{name}") for name in ("cpp", "rust")}
    return {name: Parser(Language(grammar.language())) for name, grammar in grammars.items()}


def require_parsers(guard: str) -> None:
    try:
        _parsers()
    except (ImportError, ValueError) as error:
        raise CannotRun(
            f"`{guard}` needs tree-sitter, which cannot be loaded: {error}\n"
            # Another Python's pip would look for this package on an index, where it is not.
            f'install the extra where guards is: "{sys.executable}" -m {INSTALL_COMMAND}'
        ) from None


def parse_item(grammar: str, source: str) -> "Node | None":
    """The one item that `source` holds, or None if it is anything else."""
    if len(source) > _LONGEST_SOURCE:
        return None
    root = parse(grammar, source.encode(errors="replace"))
    return None if root.has_error or root.named_child_count != 1 else root.named_children[0]


def parse(grammar: str, source: bytes) -> "Node":
    return _parsers()[grammar].parse(source).root_node


def text_of(node: "Node | None") -> str:
    return (node.text or b"").decode() if node else ""
