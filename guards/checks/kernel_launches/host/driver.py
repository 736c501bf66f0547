"""Interprets the calls that load, build and launch kernels, and types their arguments."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from tree_sitter import Node

from guards.checks.kernel_launches.host.interpreter import Interpreter, Operand
from guards.checks.kernel_launches.host.strings import included
from guards.checks.kernel_launches.host.syntax import WORD, HostItem, HostPosition
from guards.checks.kernel_launches.host.values import (
    NOTHING,
    LaunchBuilder,
    Lazy,
    ListValue,
    LoadedKernel,
    LocalScope,
    MapEntry,
    Struct,
    Unknown,
    Value,
    Variable,
    alternatives,
    each_of,
    either,
    force,
    needs_caller,
    peek,
)
from guards.native import abi
from guards.native.abi import Parameter
from guards.native.kernels import ptx_type
from guards.native.source import one_line
from guards.rust.parser import field_text, parts, text_of

LAUNCHES = ("launch", "launch_cooperative", "launch_on_stream", "launch_cooperative_on_stream")
# A function that has one of these is read.
STARTS = ("load_function", "get_func", "load_ptx", "launch_builder", "launch_kernel", *LAUNCHES)
PROBES = ("is_err", "is_ok", "is_none", "is_some", "unwrap_err", "expect_err", "err", "or_else")
WORDS = (*STARTS, *PROBES, "PtxKernel", "insert")
_METHODS = {*WORDS, "load_module", "arg", "param"}
_DRIVER_TYPES = ("CudaStream", "CudaModule", "LaunchArgs")
START_CALL = rf"\.\s*+(?:{'|'.join(STARTS)})\s*+\("
_COMPILERS = ("compile_ptx", "compile_ptx_with_opts", "from_src", "from_binary")
_KNOWN = abi.RUST_PRIMITIVES | abi.RUST_C_TYPES | {"CUdeviceptr": abi.CUDA_TYPES["CUdeviceptr"]}
_ANNOTATION = re.compile(
    r"((?:&\s*+(?:'\w++\s++)?(?:mut\s++)?)*+)(?:\w*+::)*+(\w++)(<.*)?", re.DOTALL
)
_BUFFERS = ("CudaSlice", "CudaView", "CudaViewMut")
_SUFFIX = re.compile(r"(?:0x[\da-fA-F_]++(?=[iu])|(?!0x)[\d_.]++(?:[eE][-+]?\d++_?)?)([iuf]\w++)")
_ADDRESS = re.compile(r"(?:\w*+::)*+addr_of(?:_mut)?!\s*+\(\s*+(\w++)\s*+\)")
_CONVERSION = re.compile(r"(\w++)::from|(\w++)::try_from")
_LOCAL_SUFFIX = re.compile(r"(?<=\w)__\d++\b")
_NUMBERS = {"integer_literal": "i32", "float_literal": "f64"}
_LONGEST_ARGUMENT = 40
_MAX_HOPS = 32


class CallSite(NamedTuple):
    name: str
    # Of the name.
    place: HostPosition
    scope: LocalScope
    nodes: list[Node]
    operands: list[Operand]

    def fixed(self, run: Interpreter) -> list[Lazy]:
        """Returns the values that the arguments have now, whatever is assigned later."""
        return [
            each if isinstance(each, Lazy) else Lazy(None, run.read(each), node, self.scope)
            for node, each in zip(self.nodes, self.operands, strict=True)
        ]


def function(run: Interpreter, holder: str, call: CallSite) -> Value | None:
    given = call.fixed(run)
    if (holder, call.name, len(given)) == ("PtxKernel", "new", 1):
        builder = LaunchBuilder(force(given[0]), call.place, builds_kernel=True)
        run.emit("kernel", call.place, call.scope, replace(builder, is_open=True))
        return builder
    if given and (call.name in _COMPILERS or (holder, call.name) == ("CudaModule", "from_ptx")):
        return given[0 if call.name in _COMPILERS else -1]
    if given and (call.name == "read_to_string" or (holder, call.name) in _READERS):
        return Lazy(
            partial(each_of, given[0], partial(included, run.project, call.scope.source.file))
        )
    return None


_READERS = (("Ptx", "from_file"), ("fs", "read"))


def method(run: Interpreter, receiver: Operand, call: CallSite) -> Value | None:
    """Interprets a method of the CUDA driver's API. It returns None for any other method."""
    if call.name in STARTS and call.name not in LAUNCHES and _is_wrapped(run, receiver, call.name):
        run.reached.add(call.place.in_file)
        return None
    if call.name == "launch_kernel":
        run.reached.add(call.place.in_file)
    given = call.fixed(run) if call.name in _METHODS else []
    match call.name, given:
        case "load_module", [source]:
            return source
        case "record_kernel_launch", _:
            return receiver
        case "load_function", [name]:
            return _load(run, call, name, run.read(receiver))
        case "get_func", [module, name] if not text_of(call.nodes[0]).startswith("&mut"):
            return _load(run, call, name, MapEntry(force(module), is_module=True))
        case "load_ptx", [source, module, names]:
            run.emit("module", call.place, call.scope, force(source), force(module))
            lists = (each for each in alternatives(names) if isinstance(each, ListValue))
            known = [name for each in lists for name in each.elements]
            return _load(run, call, either(known), source) if known else NOTHING
        case "launch_builder", [handle]:
            return LaunchBuilder(each_of(handle, _dereferenced), call.place)
        case "launch_kernel", [module, name, _, listed] if _takes_a_name(run):
            loaded = _load(run, call, name, module)
            _launch_with_list(run, call, loaded, listed)
            return loaded
        case ("arg", [_]) | ("param", [_, _]):
            return _push(run, receiver, call, given)
        case "insert", [key, value] if _may_hold_kernel(value):
            run.emit("entry", call.place, call.scope, force(value), force(key))
        case name, _ if name in LAUNCHES and given:
            return _launch(run, force(run.read(receiver)), call, given)
        case name, _ if name in PROBES:
            run.probed |= {v.place for v in peek(run.read(receiver)) if isinstance(v, LoadedKernel)}
    first = peek(receiver.initial if isinstance(receiver, Variable) else receiver)
    if not any(isinstance(each, LaunchBuilder) and each.builds_kernel for each in first):
        return None
    builders = [
        each for each in alternatives(run.read(receiver)) if isinstance(each, LaunchBuilder)
    ]
    if builders and call.name.startswith("build"):
        run.emit("kernel", builders[0].place, call.scope, either(builders))
        return Unknown("a kernel")
    # The other methods of a kernel's builder set its attributes.
    return receiver if builders and "param" not in call.name else None


def _is_wrapped(run: Interpreter, receiver: Operand, name: str) -> bool:
    """Tells whether the receiver's type has its own method with the name of the driver's."""
    project = run.project
    found = alternatives(run.read(receiver)) if project.holders("fn", name) else ()
    types = (each.name for each in found if isinstance(each, Struct))
    own = (
        item
        for each in types
        if each not in _DRIVER_TYPES
        for item in project.items("fn", name, each)
    )
    # A wrapper that is given the kernel, as the driver's method is, is taken for that method.
    wrappers = (item for item in own if "CudaFunction" not in field_text(item.node, "parameters"))
    return any(re.search(START_CALL, text_of(item.node)) for item in wrappers)


def _takes_a_name(run: Interpreter) -> bool:
    """A repository may have a helper of its own by this name, with other arguments."""
    own = run.project.items("fn", "launch_kernel")
    return not own or any("Module" in item.header and "str" in item.header for item in own)


def _dereferenced(handle: Value) -> Value:
    """A struct that is launched stands for the kernel that it holds."""
    fields = handle.fields if isinstance(handle, Struct) else ()
    held = [
        each
        for _, value in fields
        for each in alternatives(value)
        if isinstance(each, LoadedKernel)
    ]
    return either(held) if held else handle


def _may_hold_kernel(value: Lazy) -> bool:
    """Judges only by what has been evaluated already, since most maps hold something else."""
    names = value.scope.names if value.scope else {}
    used = (names.get(word) for word in WORD.findall(text_of(value.node)))
    found = (each for known in (value, *used) if isinstance(known, Lazy) for each in peek(known))
    return any(
        isinstance(each, LoadedKernel) or (isinstance(each, Struct) and each.fields)
        for each in found
    )


def _load(run: Interpreter, call: CallSite, name: Value, module: Value) -> LoadedKernel:
    trail = call.scope.trail
    place = trail[0][0] if trail else call.place
    handle = LoadedKernel(force(name), force(module), place, call.scope.function)
    run.reached.add(call.place.in_file)
    run.emit("load", call.place, call.scope, handle)
    return handle


def _push(run: Interpreter, receiver: Operand, call: CallSite, given: list[Lazy]) -> Value | None:
    held = run.read(receiver)
    if not any(isinstance(each, LaunchBuilder) for each in alternatives(held)):
        return None
    if call.name == "arg":
        added = _typed_argument(given[0])
    else:
        kind, name = text_of(call.nodes[0]).rpartition(":")[2], text_of(call.nodes[1]).strip('"')
        added = Parameter(ptx_type(kind.lower()), f"{kind} {name}", name)
    longer = each_of(
        held,
        lambda v: (
            replace(v, arguments=(*v.arguments, added)) if isinstance(v, LaunchBuilder) else v
        ),
    )
    if isinstance(receiver, Variable) and call.name == "arg":
        run.write(receiver, longer)
        return receiver
    return longer


def _launch(run: Interpreter, held: Value, call: CallSite, given: list[Lazy]) -> Value | None:
    found = alternatives(held)
    if any(isinstance(each, LaunchBuilder) for each in found):
        run.reached |= {each.place.in_file for each in found if isinstance(each, LaunchBuilder)}
        run.reached.add(call.place.in_file)
        run.emit("launch", call.place, call.scope, held)
        return Unknown("a launch")
    if any(isinstance(v, Struct) and run.project.items("fn", call.name, v.name) for v in found):
        run.reached.add(call.place.in_file)
        return None
    if len(given) == 1 and ".arg(" in text_of(call.scope.function.node):
        run.reached.add(call.place.in_file)
        run.emit("launch", call.place, call.scope, LaunchBuilder(held, call.place, is_open=True))
    elif len(given) == 2 + call.name.endswith("stream") and (
        any(isinstance(each, LoadedKernel | MapEntry) for each in found)
        or call.nodes[-1].type == "tuple_expression"
        or "CudaFunction" in call.scope.function.header
    ):
        _launch_with_list(run, call, held, given[-1])
    else:
        return None
    return Unknown("a launch")


def _launch_with_list(run: Interpreter, call: CallSite, handle: Value, listed: Value) -> None:
    def one(each: Value) -> Value:
        if not isinstance(each, ListValue):
            return LaunchBuilder(handle, call.place, is_open=True, is_parameter=needs_caller(each))
        arguments = tuple(_typed_argument(given, not each.is_tuple) for given in each.elements)
        return LaunchBuilder(handle, call.place, arguments, each.is_open)

    run.reached.add(call.place.in_file)
    run.emit("launch", call.place, call.scope, each_of(listed, one))


def _typed_argument(given: Lazy, is_address: bool = False) -> Parameter:
    """Gives an argument the type that a literal, a cast or an annotation makes plain.

    With `is_address`, the launch is given a raw pointer to the value.
    """
    node, scope = given.node, given.scope
    if node is None or scope is None:
        return Parameter(abi.UNKNOWN, "_")
    if is_address:
        text, written = _pointee(node, scope)
    else:
        node = _bare(node)
        # Nothing else gives a number that stands here a type.
        text, written = _text(node, scope), _written(node, scope) or _NUMBERS.get(node.type, "")
    name = text if text.isidentifier() else ""
    text = one_line(text)
    text = text if len(text) <= _LONGEST_ARGUMENT else text[: _LONGEST_ARGUMENT - 3] + "..."
    found = _ANNOTATION.fullmatch(written)
    if found is None or (is_address and found[1]):
        return Parameter(abi.UNKNOWN, text, name)
    if found[2] in _BUFFERS and not is_address:
        return Parameter(abi.HANDLE, text, name)
    meaning = _KNOWN.get(found[2], abi.UNKNOWN)
    if meaning.size and (name or not text.endswith(found[2])):
        text = f"{text}: {found[2]}"
    return Parameter(meaning if meaning.size else abi.UNKNOWN, text, name)


def _text(node: Node, scope: LocalScope) -> str:
    """A macro's own variable is shown as what the macro was given."""
    text = text_of(node)
    bound = scope.names.get(text) if _LOCAL_SUFFIX.search(text) else None
    if isinstance(bound, Lazy) and bound.node:
        text = text_of(_bare(bound.node))
    return _LOCAL_SUFFIX.sub("", text)


def _bare(node: Node) -> Node:
    while node.type in ("reference_expression", "parenthesized_expression") and parts(node):
        node = parts(node)[-1]
    return node


def _pointee(node: Node, scope: LocalScope) -> tuple[str, str]:
    while node.type == "type_cast_expression" and field_text(node, "type").startswith("*"):
        node = parts(node)[0]
    if node.type == "reference_expression" and (value := node.child_by_field_name("value")):
        return text_of(value), _written(value, scope)
    if address := _ADDRESS.fullmatch(text_of(node)):
        return address[1], _of_name(address[1], scope, 0)
    return text_of(node), ""


def _written(node: Node, scope: LocalScope, hops: int = 0) -> str:
    """Returns the expression's type if that is written somewhere, and otherwise an empty string."""
    kind, inner = node.type, parts(node)
    if kind == "identifier":
        return _of_name(text_of(node), scope, hops)
    if kind == "type_cast_expression":
        return field_text(node, "type")
    if kind in _NUMBERS:
        suffix = _SUFFIX.fullmatch(text_of(node))
        return suffix[1] if suffix else ""
    if kind == "boolean_literal":
        return "bool"
    if kind == "reference_expression" and inner:
        written = _written(inner[-1], scope, hops)
        return written and f"&{written}"
    if kind in ("parenthesized_expression", "unary_expression", "try_expression") and inner:
        written = _written(inner[0], scope, hops)
        return written.removeprefix("&").removeprefix("mut ") if kind[0] == "u" else written
    if kind == "call_expression" and (made := _CONVERSION.fullmatch(field_text(node, "function"))):
        return made[1] or made[2]
    return ""


def _of_name(name: str, scope: LocalScope, hops: int) -> str:
    bound = scope.names.get(name)
    if bound is None:
        constants = (item for item in scope.source.items if item[:2] == ("const", name))
        types = {field_text(item.node, "type") for item in constants}
        return types.pop() if len(types) == 1 else ""
    if isinstance(bound, HostItem):
        return field_text(bound.node, "type")
    bound = bound.initial if isinstance(bound, Variable) else bound
    if bound.annotation or not (bound.node and bound.scope) or hops > _MAX_HOPS:
        return bound.annotation
    return _written(bound.node, bound.scope, hops + 1)
