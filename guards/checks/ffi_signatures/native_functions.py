"""The functions with C linkage among the statements of C, C++ and CUDA files."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from guards.checks.interop.abi import HANDLE, UNKNOWN, VOID
from guards.checks.interop.native_source import LANGUAGES, NativeSource, Statement
from guards.checks.interop.native_types import NativeTypes, is_macro_like, undecorated
from guards.checks.interop.signature import (
    Signature,
    Value,
    closing_parenthesis,
    split_parameters,
)

_CALL = re.compile(r"\b(\w++)\s*+\(")
_NOT_A_PLAIN_FUNCTION = re.compile(r"\b(?:static|STATIC|typedef|template|using)\b|=|::\s*+$")
_CPP_ONLY = re.compile(r"\b(?:template\s*+<|class\s++\w)|::")
_ASM_LABEL = re.compile(r'\b_*+asm_*+\s*+\(\s*+"')
_LABEL_TEXT = re.compile(r"\w*")
_WORD = re.compile(r"\w+")
_RETURNS_POINTER = re.compile(r"\(\s*+\*[\s*]*+(?:const\s++)?(?=\w++\s*+\()")
_TRAILING_RETURN = re.compile(r"->(.*)", re.DOTALL)


class Head(NamedTuple):
    statement: Statement
    symbol: str
    offset: int
    # What stands before the name, between the parentheses, and after them.
    before: str
    parameters: str
    after: str
    # To a function or an array.
    returns_pointer: bool = False


def read_head(statement: Statement) -> Head | None:
    """The function that a statement declares or defines, if it is one that can be linked to."""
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
    calls: list[Head] = []
    done = 0
    while call := _CALL.search(code, done):
        closing = closing_parenthesis(code, call.end() - 1)
        if closing is None:
            break
        offset = statement.offset + call.start()
        before, parameters = code[done : call.start()], code[call.end() : closing]
        done = closing + 1
        calls.append(Head(statement, call[1], offset, before, parameters, ""))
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
    def __init__(self, sources: Iterable[NativeSource], wanted: set[str], types: NativeTypes):
        self._types = types
        self._heads: dict[str, list[Head]] = {}
        self._signatures: dict[str, list[Signature]] = {}
        for source in sources:
            for head in self._linkable(source, wanted):
                self._heads.setdefault(head.symbol, []).append(head)

    def _linkable(self, source: NativeSource, wanted: set[str]) -> Iterator[Head]:
        is_c = None
        for statement in source.statements:
            code = statement.code
            if "(" not in code or (wanted.isdisjoint(_CALL.findall(code)) and "asm" not in code):
                continue
            head = read_head(statement)
            if head is None or head.symbol not in wanted or statement.linkage == "C++":
                continue
            if not statement.linkage and is_c is None:
                is_c = _is_plain_c(source)
            if (
                statement.linkage
                or is_c
                or any(map(self._types.gives_c_linkage, _WORD.findall(head.before)))
            ):
                yield head

    @property
    def symbols(self) -> set[str]:
        return set(self._heads)

    def candidates(self, symbol: str) -> list[Signature]:
        """The symbol's definitions, or its prototypes if it has none."""
        if symbol not in self._signatures:
            heads = self._heads.get(symbol, [])
            heads = [head for head in heads if head.statement.has_body] or heads
            found = (self._types.reader.attempt(partial(self._signature, head)) for head in heads)
            self._signatures[symbol] = [signature for signature in found if signature]
        return self._signatures[symbol]

    def _signature(self, head: Head) -> Signature:
        statement = head.statement
        file = statement.file
        language = LANGUAGES[file.path.rpartition(".")[2]]
        trailing = _TRAILING_RETURN.search(head.after)
        result = self._types.result(trailing[1] if trailing else head.before, file)
        if head.returns_pointer:
            result = Value(HANDLE, f"{result.text} (*)(...)")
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

    def _may_be_several(self, value: Value) -> bool:
        """Whether the parameter is a macro, which may stand for any number of them."""
        words = _WORD.findall(value.text)
        if any(map(self._types.is_list_macro, words)):
            return True
        if value.type != UNKNOWN:
            return False
        names = words if len(words) == 1 else _CALL.findall(value.text)
        return any(is_macro_like(name) or self._types.is_macro(name) for name in names)


def _is_plain_c(source: NativeSource) -> bool:
    """Whether every function has C linkage. A `.h` file is C unless it shows itself as C++."""
    if source.file.path.endswith(".h"):
        return not any(s.namespace or _CPP_ONLY.search(s.code) for s in source.statements)
    return source.file.path.endswith(".c")
