"""Works out what the types in the head of a C, C++ or CUDA function mean."""

import re
import sys
from collections.abc import Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from tree_sitter import Language, Node, Parser

from guards.errors import CannotRun
from guards.native import abi
from guards.native.abi import UNKNOWN, Parameter, Type, WrittenType
from guards.native.macros import Macro, macros_by_name, read_macro
from guards.native.source import (
    LANGUAGES,
    NativeSource,
    one_line,
    plain_directive,
    without_comments,
)
from guards.repo.files import Reader
from guards.repo.text import TextFile

_KNOWN = abi.C_TYPES | abi.POSIX_TYPES | abi.CUDA_TYPES
_KEYWORDS = ("void", "char", "int", "float", "double")
_STEPS = {"pointer": "*", "reference": "*", "array": "[", "function": "("}
_DECORATION = re.compile(
    r"""\b(?:extern(?:\s*+"C(?:\+\+)?")?|inline|constexpr|register|restrict|_Noreturn|_Nonnull
    |_Nullable|__(?:host|device|global|forceinline|noinline|inline|restrict|grid_constant
    |extension|cdecl|stdcall)(?:__)?)(?!\w)
    |\b(?:__attribute__|__declspec|__launch_bounds__)\s*+\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)
    |\[\[[^\[\]]*+\]\]""",
    re.VERBOSE,
)
_RESIZING = re.compile(r"(?:__attribute__|\[\[)[^;]{0,80}?(?:packed|vector_|mode_*\()")
_MACRO_LIKE = re.compile(r"\b_*+[A-Z][A-Z0-9_]++\b")
_TYPE_WORD = re.compile(r"\b(?!const\b|volatile\b)\w")
_DEFINITION = re.compile(r"\b(?:typedef\b|using\s++\w++\s*+=|(?:struct|class|union|enum)\b)")
_WORD = re.compile(r"\w+")
_POINTER_NAME = re.compile(r"\* ?(\w++) ?\)")
_DECLARED = re.compile(r"\b(\w++)\s*+(?:[,\[()=:]|final\b|$)")

INSTALL_COMMAND = "pip install 'cargo-guards[ffi]'"
# The parser's error recovery is slower than linear, so a longer type is left undecided.
_LONGEST_SOURCE = 2000


@cache
def _parser() -> Parser:
    import tree_sitter_cpp

    return Parser(Language(tree_sitter_cpp.language()))


def require_cpp_grammar(guard: str) -> None:
    """Stops the run unless the optional extra `ffi` is installed."""
    try:
        _parser()
    except (ImportError, ValueError) as error:
        raise CannotRun(
            f"`{guard}` needs tree-sitter's C++ grammar, which cannot be loaded: {error}\n"
            # Another Python's pip would look for this package on an index, where it is not.
            f'install the extra where guards is: "{sys.executable}" -m {INSTALL_COMMAND}'
        ) from None


def _parse_item(source: str) -> Node | None:
    """Returns the one declaration that `source` holds, or None if it holds anything else."""
    if len(source) > _LONGEST_SOURCE:
        return None
    root = _parser().parse(source.encode(errors="replace")).root_node
    return None if root.has_error or root.named_child_count != 1 else root.named_children[0]


def _text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def is_macro_like(word: str) -> bool:
    return bool(_MACRO_LIKE.fullmatch(word))


def undecorated(code: str) -> str:
    """Blanks the keywords and attributes that do not change how a call is made."""
    return _DECORATION.sub(lambda match: " " * len(match[0]), code)


def _base(node: Node | None) -> Type | str:
    kind = node.type if node else ""
    if kind == "sized_type_specifier":
        return abi.c_arithmetic(
            [w for w in _text_of(node).split() if w not in ("const", "volatile")]
        )
    if kind in ("primitive_type", "type_identifier", "qualified_identifier"):
        return _text_of(node).replace(" ", "")
    if node and kind == "enum_specifier":
        if underlying := node.child_by_field_name("base"):
            return _base(underlying)
        name = _text_of(node.child_by_field_name("name"))
        return abi.ENUM if node.child_by_field_name("body") else f"enum {name}"
    is_struct = kind in ("struct_specifier", "class_specifier", "union_specifier")
    return abi.STRUCT if is_struct else UNKNOWN


def _declared(base: Node | None, declarator: Node | None) -> tuple[str, WrittenType]:
    steps = ""
    while declarator and declarator.type.endswith("declarator"):
        kind = declarator.type.removeprefix("abstract_").removesuffix("_declarator")
        steps += _STEPS.get(kind, "")
        inner = declarator.child_by_field_name("declarator")
        if kind in ("parenthesized", "reference") and declarator.named_child_count:
            inner = declarator.named_children[-1]
        declarator = inner
    return _text_of(declarator), WrittenType(_base(base), steps)


def _typed(node: Node) -> tuple[str, WrittenType]:
    return _declared(node.child_by_field_name("type"), node.child_by_field_name("declarator"))


@cache
def spell_parameter(text: str) -> tuple[str, WrittenType]:
    """Returns a parameter's name and type. Words such as `OUT` are dropped if they do not parse."""
    for attempt in (text, _MACRO_LIKE.sub("", text)):
        # Without a first parameter, `f(T (*x)[3])` would be read as a variable and its value.
        source = f"void f(int first, {attempt});"
        item = _parse_item(source) if _TYPE_WORD.search(attempt) else None
        function = item.child_by_field_name("declarator") if item else None
        parameters = function.child_by_field_name("parameters") if function else None
        if parameters and parameters.named_child_count == 2:
            name, spelling = _typed(parameters.named_children[1])
            # `API int` reads as a parameter of the type `API`, and `f(x)` as a function.
            is_misread = name in _KNOWN or name in ("long", "short", "signed", "unsigned")
            if not is_misread and not spelling.steps.endswith("("):
                return name, spelling
    return "", WrittenType(UNKNOWN)


def known_parameter(text: str) -> Parameter:
    """Reads a parameter that belongs to no file, so that only built-in type names are known."""
    name, (base, steps) = spell_parameter(_plain(text))
    meaning = _KNOWN.get(base.removeprefix("std::"), UNKNOWN) if isinstance(base, str) else base
    meaning = meaning.after(steps)
    return Parameter(meaning.after("*") if meaning.is_array else meaning, text, name)


@cache
def _spell_definitions(code: str) -> dict[str, WrittenType]:
    item = _parse_item(code + ";")
    if item is None:
        # The name is still taken, so that a namesake elsewhere is not believed.
        names = _POINTER_NAME.findall(code)[:1] or _DECLARED.findall(code)
        return dict.fromkeys(
            names[:1] if code.startswith("using") else names[-1:], WrittenType(UNKNOWN)
        )
    name, base = _text_of(item.child_by_field_name("name")), item.child_by_field_name("type")
    if item.type == "alias_declaration" and base:
        return {name: _typed(base)[1]}
    if item.type != "type_definition":
        return {name: WrittenType(_base(item)), f"enum {name}": WrittenType(_base(item))}
    found = dict(_declared(base, node) for node in item.children_by_field_name("declarator"))
    if base and base.type == "enum_specifier" and base.child_by_field_name("body"):
        found[f"enum {_text_of(base.child_by_field_name('name'))}"] = WrittenType(_base(base))
    return found


class _TypeStatement(NamedTuple):
    file: TextFile
    namespace: str
    code: str


class NativeTypes:
    """Looks a name up in its file, and then in the whole repository."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        split = (path.rpartition(".") for path in reader.files.checked)
        self.paths = ["".join(parts) for parts in split if parts[0] and parts[2] in LANGUAGES]
        self._sources: dict[str, NativeSource | None] = {}
        self._meanings: dict[tuple[TextFile, str], Type] = {}
        self._definitions: dict[str, dict[TextFile, list[tuple[str, WrittenType]]]] = {}

    def source(self, path: str) -> NativeSource | None:
        if path not in self._sources:
            file = self.reader.text(path)
            self._sources[path] = self.reader.attempt(partial(NativeSource, file)) if file else None
        return self._sources[path]

    def parameter(self, text: str, file: TextFile) -> Parameter:
        name, spelling = spell_parameter(_plain(text))
        meaning = self._type(spelling, file)
        return Parameter(meaning.after("*") if meaning.is_array else meaning, text, name)

    def result(self, text: str, file: TextFile) -> Parameter:
        """Reads a return type from all the text before the function's name, or after its `->`."""
        text = one_line(text.rpartition("#")[2])
        # Words in capitals such as `API` go. If there is no other, one may be the type: `BOOL`.
        shorter = _MACRO_LIKE.sub("", text)
        if not _TYPE_WORD.search(shorter):
            shorter = _MACRO_LIKE.sub(lambda word: word[0] * self._is_type(word[0], file), text)
        if _TYPE_WORD.search(shorter):
            text = one_line(shorter)
        name, spelling = spell_parameter(text)
        return Parameter(UNKNOWN if name else self._type(spelling, file), text)

    def _is_type(self, name: str, file: TextFile) -> bool:
        return self._type(WrittenType(name), file) != UNKNOWN

    @cached_property
    def all_macros(self) -> dict[str, list[Macro]]:
        """The macros of every native file, since includes are not followed."""
        sources = filter(None, map(self.source, self.paths))
        return macros_by_name(macro for source in sources for macro in self.macros_of(source))

    def macros_of(self, source: NativeSource) -> Iterator[Macro | None]:
        return (read_macro(plain_directive(define)) for define in source.defines)

    def is_macro(self, name: str) -> bool:
        return name in self._macros

    def is_list_macro(self, name: str) -> bool:
        return any("," in text and "(" not in text for _, text in self._macros.get(name, ()))

    def gives_c_linkage(self, word: str) -> bool:
        """Tells whether the word is a macro that expands to `extern "C"`."""
        seen, pending = {word}, [word]
        while pending and len(seen) <= abi.MAX_ALIASES:
            for _, text in self._macros.get(pending.pop(), ()):
                if '"C"' in text and "{" not in text:
                    return True
                found = set(filter(self.is_macro, _WORD.findall(text))) - seen
                pending += found
                seen |= found
        return False

    def _type(self, spelling: WrittenType, file: TextFile, hops: int = 0) -> Type:
        base = spelling.base
        if isinstance(base, str):
            key = file, base
            if key not in self._meanings:
                self._meanings[key] = UNKNOWN
                if hops < abi.MAX_ALIASES:
                    self._meanings[key] = self._named(base, file, hops + 1)
            base = self._meanings[key]
        return base.after(spelling.steps)

    def _named(self, path: str, file: TextFile, hops: int) -> Type:
        *scopes, name = path.removeprefix("::").split("::")
        if scopes[-1:] == ["std"] or name in abi.POSIX_TYPES or name in _KEYWORDS:
            return _KNOWN.get(name, UNKNOWN)
        if name not in self._definitions:
            by_file = self._definitions[name] = {}
            for holder, namespace, spelling in self._spellings(name):
                by_file.setdefault(holder, []).append((namespace, spelling))
        by_file = self._definitions[name]
        if not by_file:
            return abi.ENUM if name.startswith("enum ") else _KNOWN.get(name, UNKNOWN)
        return abi.agreed(
            self._type(spelling, holder, hops)
            for holder in ([file] if file in by_file and not scopes else by_file)
            for namespace, spelling in by_file[holder]
            if scopes[-1:] in ([], [namespace])
        )

    def _spellings(self, name: str) -> Iterator[tuple[TextFile, str, WrittenType]]:
        for file, namespace, code in self._mentions.get(name.removeprefix("enum "), ()):
            if spelling := _spell_definitions(_plain(code)).get(name):
                yield file, namespace, WrittenType(UNKNOWN) if _RESIZING.search(code) else spelling
        for file, text in self._macros.get(name, ()):
            extra, spelling = spell_parameter(_plain(without_comments(text)))
            yield file, "", WrittenType(UNKNOWN) if extra else spelling

    @cached_property
    def _mentions(self) -> dict[str, list[_TypeStatement]]:
        """Maps each name to the statements that may define it."""
        found: dict[str, list[_TypeStatement]] = {}
        for source in filter(None, map(self.source, self.paths)):
            for number, (file, _, code, _, namespace, has_body, _) in enumerate(source.statements):
                match = _DEFINITION.search(code)
                if match is None:
                    continue
                code = code[match.start() :]
                is_alias = match[0].startswith(("typedef", "using"))
                if is_alias or (has_body and not code.rstrip().endswith(")")):
                    # An attribute behind a body has been cut off as a statement of its own.
                    behind = [s.code for s in source.statements[number + 1 : number + 1 + has_body]]
                    rest = "{}" * has_body + "".join(filter(_RESIZING.match, behind))
                    definition = _TypeStatement(file, namespace, code + rest)
                    for name in set(_WORD.findall(code) if is_alias else _DECLARED.findall(code)):
                        found.setdefault(name, []).append(definition)
        return found

    @cached_property
    def _macros(self) -> dict[str, list[tuple[TextFile, str]]]:
        found: dict[str, list[tuple[TextFile, str]]] = {}
        for source in filter(None, map(self.source, self.paths)):
            for name, text in source.macros:
                found.setdefault(name, []).append((source.file, text))
        return found


@cache
def _plain(code: str) -> str:
    return one_line(undecorated(code))
