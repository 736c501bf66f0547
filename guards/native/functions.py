"""Finds the functions with C linkage in C, C++ and CUDA files, also those that macros make."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from guards.errors import Unreadable
from guards.native.abi import HANDLE, UNKNOWN, VOID, Parameter, Signature
from guards.native.macros import Expander, TooLarge, macros_by_name
from guards.native.source import (
    LANGUAGES,
    NativeSource,
    Statement,
    closing_parenthesis,
    split_parameters,
)
from guards.native.types import NativeTypes, is_macro_like, undecorated
from guards.repo.text import TextFile

_CALL = re.compile(r"\b(\w++)\s*+\(")
_NOT_A_PLAIN_FUNCTION = re.compile(r"\b(?:static|STATIC|typedef|template|using)\b|=|::\s*+$")
_CPP_ONLY = re.compile(r"\b(?:template\s*+<|class\s++\w)|::")
_ASM_LABEL = re.compile(r'\b_*+asm_*+\s*+\(\s*+"')
_LABEL_TEXT = re.compile(r"\w*")
_WORD = re.compile(r"\w+")
_RETURNS_POINTER = re.compile(r"\(\s*+\*[\s*]*+(?:const\s++)?(?=\w++\s*+\()")
_TRAILING_RETURN = re.compile(r"->(.*)", re.DOTALL)


class FunctionHead(NamedTuple):
    statement: Statement
    symbol: str
    offset: int
    # What stands before the name, between the parentheses, and after them.
    before: str
    parameters: str
    after: str
    # To a function or an array.
    returns_pointer: bool = False


def read_head(statement: Statement) -> FunctionHead | None:
    """Returns the function that a statement declares or defines, if it can be linked to."""
    code = undecorated(statement.code)
    pointer = _RETURNS_POINTER.search(code)
    if pointer and pointer.start() == code.find("("):
        # `int (*get(void))(int)` has its name and parameters inside its return type.
        if _NOT_A_PLAIN_FUNCTION.search(code, 0, pointer.start()):
            return None
        code = " " * pointer.end() + code[pointer.end() :]
        head = read_head(statement._replace(code=code))
        before = statement.code[: pointer.start()]
        return head and head._replace(statement=statement, before=before, returns_pointer=True)
    calls: list[FunctionHead] = []
    done = 0
    while call := _CALL.search(code, done):
        closing = closing_parenthesis(code, call.end() - 1)
        if closing is None:
            break
        offset = statement.offset + call.start()
        before, parameters = code[done : call.start()], code[call.end() : closing]
        done = closing + 1
        calls.append(FunctionHead(statement, call[1], offset, before, parameters, ""))
        # Macros with arguments may stand before the name, as in `DEPRECATED("why") int f()`.
        if not is_macro_like(call[1]):
            calls = [calls[-1]._replace(after=code[done:])]
            break
    head = next((head for head in calls if head.before.strip() or len(calls) == 1), None)
    if head is None or _NOT_A_PLAIN_FUNCTION.search(code, 0, head.offset - statement.offset):
        return None
    if "asm" in head.after and (label := _ASM_LABEL.search(code, done)):
        written = _LABEL_TEXT.match(statement.file.text, statement.offset + label.end())
        return head._replace(symbol=written[0] if written else "")
    return head


class NativeFunctions:
    """The linkable functions of some files that have one of the `wanted` symbols."""

    def __init__(self, sources: list[NativeSource], wanted: set[str], types: NativeTypes) -> None:
        self._sources = sources
        self._wanted = wanted
        self._types = types
        self._heads: dict[str, list[FunctionHead]] = {}
        self._signatures: dict[str, list[Signature]] = {}
        self._is_c = cache(_is_plain_c)
        for source in sources:
            for head in self._linkable(source, source.statements, wanted):
                self._heads.setdefault(head.symbol, []).append(head)

    def expand_macros(self) -> None:
        """Adds the functions that macros make, for the symbols that have no written definition."""
        heads = (head for each in self._heads.values() for head in each)
        missing = self._wanted - {head.symbol for head in heads if head.statement.has_body}
        if not missing:
            return
        for source in self._sources:
            # What cannot be expanded leaves its functions without a twin, and so undecided.
            with suppress(TooLarge, Unreadable):
                for offset, made in _made_statements(source, self._types):
                    for head in self._linkable(source, made, missing):
                        self._heads.setdefault(head.symbol, []).append(head._replace(offset=offset))

    def _linkable(
        self, source: NativeSource, statements: Iterable[Statement], wanted: set[str]
    ) -> Iterator[FunctionHead]:
        for statement in statements:
            code = statement.code
            if "(" not in code or (wanted.isdisjoint(_CALL.findall(code)) and "asm" not in code):
                continue
            head = read_head(statement)
            if head is None or head.symbol not in wanted or statement.linkage == "C++":
                continue
            if (
                statement.linkage
                or self._is_c(source)
                or any(map(self._types.gives_c_linkage, _WORD.findall(head.before)))
            ):
                yield head

    @property
    def symbols(self) -> set[str]:
        return set(self._heads)

    def candidates(self, symbol: str) -> list[Signature]:
        """Returns the symbol's definitions, or its prototypes if it has none."""
        if symbol not in self._signatures:
            heads = self._heads.get(symbol, [])
            heads = [head for head in heads if head.statement.has_body] or heads
            found = (self._types.reader.attempt(partial(self._signature, head)) for head in heads)
            self._signatures[symbol] = [signature for signature in found if signature]
        return self._signatures[symbol]

    def _signature(self, head: FunctionHead) -> Signature:
        statement = head.statement
        file = statement.file
        language = LANGUAGES[file.path.rpartition(".")[2]]
        trailing = _TRAILING_RETURN.search(head.after)
        result = self._types.result(trailing[1] if trailing else head.before, file)
        if head.returns_pointer:
            result = Parameter(HANDLE, f"{result.text} (*)(...)")
        texts = split_parameters(head.parameters, file, head.offset)
        is_variadic = texts[-1:] == ["..."]
        values = [self._types.parameter(text, file) for text in texts[: len(texts) - is_variadic]]
        # In C, a prototype with empty parentheses says nothing of the arguments.
        is_unsaid = not texts and language == "C" and not (statement.has_body or statement.linkage)
        if is_unsaid or "#" in head.parameters or any(map(self._may_be_several, values)):
            return Signature(file, head.offset, language, None, result)
        if len(values) == 1 and values[0].type == VOID:
            values = []
        return Signature(file, head.offset, language, tuple(values), result, is_variadic)

    def _may_be_several(self, value: Parameter) -> bool:
        """Tells whether the parameter is a macro, which may stand for any number of them."""
        words = _WORD.findall(value.text)
        if any(map(self._types.is_list_macro, words)):
            return True
        if value.type != UNKNOWN:
            return False
        names = words if len(words) == 1 else _CALL.findall(value.text)
        return any(is_macro_like(name) or self._types.is_macro(name) for name in names)


def _made_statements(
    source: NativeSource, types: NativeTypes
) -> Iterator[tuple[int, list[Statement]]]:
    """Yields the offset of each macro call outside a body, and the statements that it makes."""
    known = types.all_macros
    users = [
        each for each in source.statements if not known.keys().isdisjoint(_CALL.findall(each.code))
    ]
    if not users:
        return
    macros = known | macros_by_name(types.macros_of(source))
    makers = {name for name, each in macros.items() if any("{" in m.body for m in each)}
    expander = Expander(macros, makers)
    for statement in users:
        for start, text in _expansions(statement, expander):
            made = NativeSource(TextFile(source.file.path, text.encode(errors="replace")))
            yield (
                statement.offset + start,
                [
                    each._replace(file=source.file, linkage=each.linkage or statement.block_linkage)
                    for each in made.statements
                ],
            )


def _expansions(statement: Statement, expander: Expander) -> Iterator[tuple[int, str]]:
    """Calls without a `;` between them are one statement to us, so each is expanded by itself."""
    code, done, searched = statement.code, 0, 0
    unfinished = None
    for word in _WORD.finditer(code):
        if word.start() < searched or word[0] not in expander.macros:
            continue
        if (end := expander.call_end(code, word)) is None:
            continue
        searched = end
        unfinished = word.start() if unfinished is None else unfinished
        text = expander.expand(code[done:end]).replace("#", " ")
        if text.rstrip()[-1:] in ("", ";", "}"):
            yield unfinished, text
            done, unfinished = end, None
    if unfinished is not None and "#" not in code[unfinished:]:
        # The macro makes only a part of the function, such as its name or its head.
        text = expander.expand(code[done:]).replace("#", " ")
        yield unfinished, text + ("{}" if statement.has_body else ";")


def _is_plain_c(source: NativeSource) -> bool:
    """Tells whether every function has C linkage. A `.h` file is C unless it has C++ syntax."""
    if source.file.path.endswith(".h"):
        return not any(s.namespace or _CPP_ONLY.search(s.code) for s in source.statements)
    return source.file.path.endswith(".c")
