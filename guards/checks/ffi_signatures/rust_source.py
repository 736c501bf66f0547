"""Finds the `extern` blocks, type definitions and imports of a Rust file, without parsing it."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from guards.checks.ffi_signatures.signature import refuse_conflict
from guards.repo.text import TextFile

_C_ABIS = ("C", "C-unwind", "cdecl", "cdecl-unwind", "system", "system-unwind")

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
_DEFINITION_MARK = re.compile(r"\{|\}|(type|struct|union|enum)\s++(\w++)")
_IMPL = re.compile(r"\b(?:impl|trait)\b")
_MODULE_HEAD = re.compile(r"\bmod\s++\w++\s*+$")
_ALIASED = re.compile(r"\s*+=((?:[^;\[={}]|\[[^\]={}]*+\])*+);")
_REPR = re.compile(r"#\[repr\((\w++)\)\]")
_FIELDLESS = re.compile(r"\s*+\{(?:[^{}(#]|#\[[^\]{}]*+\])*+\}")
_USE = re.compile(r"use(?<!\wuse)\s++(?:::)?(\w*+)([\w\s:,{}*]*+)")
_IMPORTED = re.compile(r"\b(\w++)(?:\s++as\s++(\w++))?\s*+(?=[,}]|$)")


class Declaration(NamedTuple):
    """A function in an `extern` block."""

    source: "RustSource"
    # Empty where a macro or a condition decides it, or it is not built for 64-bit Linux.
    symbol: str
    offset: int
    # From its name to its `;`. Empty for the text of a macro.
    code: str


class Import(NamedTuple):
    # The first segment of the path.
    root: str
    name: str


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
            is_c = block[1] is None or text[slice(*block.span(1))] in _C_ABIS
            if is_c and not _NOT_NATIVE.search(code, head, block.start()):
                is_built = self._is_built(head, block.start())
                found += filter(None, (self._declaration(*item, is_built) for item in items))
        return found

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

    def _declaration(self, start: int, end: int, is_built: bool) -> Declaration | None:
        code = self.code
        function = _FUNCTION.search(code, start, end)
        if function is None:
            call = _MACRO_CALL.search(code, start, end)
            return Declaration(self, "", call.start(), "") if call else None
        if not function[1]:
            return Declaration(self, "", function.start(), "")
        symbol, offset = function[1], function.start(1)
        before = code[start : function.start()]
        if "link_name" in before:
            link_name = _LINK_NAME.search(code, start, offset)
            written = self.file.text[slice(*link_name.span(1))] if link_name else ""
            # bindgen starts a name with byte 1, which asks the linker to take it as it is.
            symbol = written.removeprefix(r"\u{1}").removeprefix(r"\x01")
        if not is_built or _MACRO_CALL.search(before) or not self._is_built(start, offset):
            symbol = ""
        return Declaration(self, symbol, offset, code[offset:end])

    def _is_built(self, start: int, end: int) -> bool:
        """Whether the attributes in the span leave an item in a build for 64-bit Linux."""
        conditions = _OTHER_TARGET.finditer(self.file.text, start, end)
        return not any(self.code[match.start()] == "#" for match in conditions)

    @cached_property
    def definitions(self) -> dict[str, list[tuple[str, str]]]:
        """For each type's name, its keyword and the type that it stands for, if there is one."""
        code = self.code
        found: dict[str, list[tuple[str, str]]] = {}
        # The span of the text before each open brace.
        heads: list[tuple[int, int]] = [(0, 0)]
        in_impl: dict[tuple[int, int], bool] = {}
        last_brace = last_mark = 0
        for match in _DEFINITION_MARK.finditer(code):
            keyword, name = match.groups()
            if keyword is None:
                if match[0] == "{":
                    heads.append((last_brace, match.start()))
                elif len(heads) > 1:
                    heads.pop()
                last_brace = match.end()
            elif not code[match.start() - 1 : match.start()].isidentifier():
                head = heads[-1]
                if head not in in_impl:
                    is_impl = _IMPL.search(code, *head) and not _MODULE_HEAD.search(code, *head)
                    in_impl[head] = bool(is_impl)
                if not in_impl[head]:
                    found.setdefault(name, []).append((keyword, self._meaning(match, last_mark)))
            last_mark = match.end()
        return found

    def _meaning(self, definition: re.Match[str], attributes: int) -> str:
        if definition[1] == "type":
            aliased = _ALIASED.match(self.code, definition.end())
            return aliased[1] if aliased else ""
        layout = definition[1] == "enum" and _REPR.search(self.code, attributes, definition.start())
        return layout[1] if layout and _FIELDLESS.match(self.code, definition.end()) else ""

    @cached_property
    def imports(self) -> dict[str, set[Import]]:
        found: dict[str, set[Import]] = {}
        for root, rest in _USE.findall(self.code):
            for name, new_name in _IMPORTED.findall(root + rest):
                found.setdefault(new_name or name, set()).add(Import(root, name))
        return found
