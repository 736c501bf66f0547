"""Finds the `extern` blocks of a Rust file, without parsing it."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from guards.checks.interop.rust_names import RustNames
from guards.checks.interop.signature import refuse_conflict
from guards.repo.text import TextFile

_C_ABIS = ("C", "cdecl", "system", "sysv64")
_OTHER_ABIS = ("stdcall", "fastcall", "thiscall", "vectorcall", "win64", "aapcs", "efiapi")

_MAY_HAVE_BLOCK = re.compile(r'extern\s*+(?:r?#*+"[\w-]++"#*+\s*+)?[{/]')
_BLOCK = re.compile(r'extern(?<!\wextern)\s*+(?:r?#*+"( *+)"#*+\s*+)?\{')
_NOT_CODE = re.compile(r"""//[^\n]*|/\*|"|'(?:\\.|[^\\'\w])'""")
_COMMENT_MARK = re.compile(r"/\*|\*/")
_STRING_REST = re.compile(r'[^"\\]*+(?:\\.[^"\\]*+)*+"', re.DOTALL)
_ITEM_MARK = re.compile(r"[;\[\]{}]")
_FUNCTION = re.compile(r"fn(?<!\wfn)\s++(?:r#)?(?:(\w++)\s*+(?=[(<]))?")
_MACRO_CALL = re.compile(r"\w!\s*+[(\[{]")
_LINK_NAME = re.compile(r'#\s*+\[\s*+link_name\s*+=\s*+r?#*+"( *+)"')
_NOT_NATIVE = re.compile(r"\bwasm_bindgen\b|\bwasm_import_module\b")
_OTHER_TARGET = re.compile(
    r"""\#\[cfg\((?:all\()?\s*+(?:windows\b | not\(unix\) | not\(target_os\s*+=\s*+"linux"
    | target_os\s*+=\s*+"(?!linux"|cuda") | target_family\s*+=\s*+"(?!unix")
    | target_pointer_width\s*+=\s*+"(?!64") | not\(target_pointer_width\s*+=\s*+"64"
    | target_arch\s*+=\s*+"(?:x86|arm|\w+32)")""",
    re.VERBOSE,
)
# A method is never native.
_FREE_FUNCTION = r"fn\s++(?:r#)?(\w++)(?![^(){};]*+\(\s*+&?(?:'\w++ )?(?:mut )?self\b)"
_MAY_LACK_BODY = re.compile(_FREE_FUNCTION + r"(?:[^{};f]++|f(?!n\s))*+(?!\{)")
_MACRO_MARK = re.compile(
    rf'[;(){{}}\[\]]|\b{_FREE_FUNCTION}|\btrait\b|\bextern\b(?=\s*+(?:" *+"\s*+)?\{{)'
)
_NOT_LINUX = "it is not built for 64-bit Linux"


class Declaration(NamedTuple):
    """A function in an `extern` block."""

    source: "RustSource"
    # Empty where it is not known.
    symbol: str
    offset: int
    # From its name to its `;`. Empty for the text of a macro.
    code: str
    # Why it cannot be compared, if it cannot.
    obstacle: str = ""


class RustSource:
    def __init__(self, file: TextFile) -> None:
        self.file = file

    @cached_property
    def code(self) -> str:
        """The text with spaces for its comments and for the insides of its literals."""
        text = self.file.text
        pieces, done = [], 0
        while match := _NOT_CODE.search(text, done):
            start, end = match.span()
            quote = '"' if match[0] == '"' else ""
            if quote:
                end = self._string_end(start)
            elif match[0] == "/*":
                end = self._comment_end(start)
            pieces += [text[done:start], quote, " " * (end - start - 2 * len(quote)), quote]
            done = end
        return "".join([*pieces, text[done:]])

    def _string_end(self, quote: int) -> int:
        text = self.file.text
        prefix = text[max(0, quote - 256) : quote]
        bare = prefix.rstrip("#")
        if bare.endswith("r"):
            end = text.find('"' + prefix[len(bare) :], quote + 1) + 1
        else:
            end = match.end() if (match := _STRING_REST.match(text, quote + 1)) else 0
        if not end:
            raise self.file.unreadable(quote, "this string is never closed")
        return end

    def _comment_end(self, start: int) -> int:
        depth = 0
        for match in _COMMENT_MARK.finditer(self.file.text, start):
            depth += 1 if match[0] == "/*" else -1
            if not depth:
                return match.end()
        raise self.file.unreadable(start, "this comment is never closed")

    def declarations(self) -> list[Declaration]:
        text = self.file.text
        if "extern" not in text or not _MAY_HAVE_BLOCK.search(text):
            return []
        code = self.code
        refuse_conflict(self.file, code)
        found: list[Declaration] = []
        done = 0
        while block := _BLOCK.search(code, done):
            head = max(done, *(code.rfind(mark, done, block.start()) for mark in ";{}"))
            *items, (_, done) = self._items(block)
            abi = "C" if block[1] is None else text[slice(*block.span(1))].removesuffix("-unwind")
            if abi in _C_ABIS + _OTHER_ABIS and not _NOT_NATIVE.search(code, head, block.start()):
                obstacle = "" if abi in _C_ABIS else f"its ABI is `{abi}`"
                obstacle = obstacle if self._is_built(head, block.start()) else _NOT_LINUX
                found += filter(None, (self._declaration(*item, obstacle) for item in items))
        return found

    def functions_in_macro_calls(self) -> Iterator[Declaration]:
        """Functions without a body that are given to a macro, which may put them in a block."""
        if not _MAY_LACK_BODY.search(self.file.text):
            return
        done = 0
        while call := _MACRO_CALL.search(self.code, done):
            functions, done = self._without_body(call.end())
            obstacle = "it is declared through a macro"
            yield from (Declaration(self, f[1], f.start(1), "", obstacle) for f in functions)

    def _without_body(self, start: int) -> tuple[list[re.Match[str]], int]:
        """Each `fn NAME` of a macro call that has no `{` after it, and where the call ends.

        Those in a trait or an `extern` block are left out, since their block says what they are.
        """
        found: list[re.Match[str]] = []
        # The item that waits for its `{`, and the same for each bracket around this one.
        head: re.Match[str] | None = None
        outer: list[tuple[re.Match[str] | None, bool]] = []
        is_in_block = False
        for mark in _MACRO_MARK.finditer(self.code, start):
            if mark[0] in "([{":
                outer.append((None if mark[0] == "{" else head, is_in_block))
                is_in_block = mark[0] == "{" and head is not None and not head[1]
                head = None
                continue
            if head and head[1] and not is_in_block:
                found.append(head)
            if mark[0] not in ")]}":
                head = None if mark[0] == ";" else mark
            elif outer:
                head, is_in_block = outer.pop()
            else:
                return found, mark.end()
        return found, len(self.code)

    def _items(self, block: re.Match[str]) -> Iterator[tuple[int, int]]:
        """The span of each item, and then that of the closing brace."""
        start, depth = block.end(), 0
        for match in _ITEM_MARK.finditer(self.code, start):
            if match[0] != ";":
                depth += 1 if match[0] in "[{" else -1
            if depth < 0 or (depth == 0 and match[0] in ";}"):
                yield start, match.start()
                start = match.end()
            if depth < 0:
                yield match.span()
                return
        raise self.file.unreadable(block.start(), "this `extern` block is never closed")

    def _declaration(self, start: int, end: int, obstacle: str) -> Declaration | None:
        code = self.code
        function = _FUNCTION.search(code, start, end)
        if function is None or not function[1]:
            made = function or _MACRO_CALL.search(code, start, end)
            obstacle = "a macro makes the functions of this `extern` block"
            return Declaration(self, "", made.start(), "", obstacle) if made else None
        symbol, offset = function[1], function.start(1)
        before = code[start : function.start()]
        if "link_name" in before:
            link_name = _LINK_NAME.search(code, start, offset)
            written = self.file.text[slice(*link_name.span(1))] if link_name else ""
            # bindgen starts a name with byte 1, which asks the linker to take it as it is.
            if linked := written.removeprefix(r"\u{1}").removeprefix(r"\x01"):
                symbol = linked
            else:
                obstacle = "a macro or a condition gives its `link_name`"
        if _MACRO_CALL.search(before):
            obstacle = obstacle or "it is declared through a macro"
        if not self._is_built(start, offset):
            obstacle = _NOT_LINUX
        return Declaration(self, symbol, offset, code[offset:end], obstacle)

    def _is_built(self, start: int, end: int) -> bool:
        """Whether the attributes in the span leave an item in a build for 64-bit Linux."""
        conditions = _OTHER_TARGET.finditer(self.file.text, start, end)
        return not any(self.code[match.start()] == "#" for match in conditions)

    @cached_property
    def names(self) -> RustNames:
        return RustNames(self.code)
