"""Represents what is known of a Rust value without running the program."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from guards.checks.kernel_launches.host.syntax import HostItem, HostPosition, HostSource
from guards.native import abi
from guards.native.abi import Parameter
from guards.native.holes import HOLE, PARAMETER_HOLE
from guards.rust.parser import text_of

MAX_ALTERNATIVES = 400
# The calls that led somewhere, each with whether it entered another function.
Trail = tuple[tuple[HostPosition, bool], ...]


class Value:
    """References, `Option`, `Result` and smart pointers count as what they hold."""


@dataclass(frozen=True)
class Unknown(Value):
    # As it is written.
    text: str = ""
    # A caller may know it.
    is_parameter: bool = False
    # It comes from another crate, the environment or a build step.
    is_outside: bool = False
    # Its type is not the repository's, so no method of the repository is its own.
    has_foreign_type: bool = False
    # It stands beside alternatives that already cover it.
    is_spare: bool = False


@dataclass(frozen=True)
class TextValue(Value):
    # With holes for what is not known.
    value: str
    place: HostPosition
    # It is one literal, which is surely meant as it stands.
    is_literal: bool = True


@dataclass(frozen=True)
class Constant(Value):
    """A number, `true`, `false` or the name of a variant."""

    text: str
    enum: str = ""


@dataclass(frozen=True)
class ListValue(Value):
    """A tuple, an array or a vector. An open one may have been changed since."""

    elements: tuple["Lazy", ...]
    is_open: bool = False
    is_tuple: bool = False


@dataclass(frozen=True)
class Struct(Value):
    """A value of one of the repository's types. Without `fields`, it is any such value."""

    name: str
    # Where the type is named.
    source: HostSource
    fields: tuple[tuple[str, "Lazy"], ...] = ()
    is_parameter: bool = False
    # The call that made it, to be read only if its type does not say enough.
    exact: "Lazy | None" = None


@dataclass(frozen=True)
class LoadedKernel(Value):
    """A kernel's handle. `module` is the text that it was compiled from."""

    name: Value
    module: Value
    place: HostPosition
    # The function that asks the driver.
    loader: HostItem


@dataclass(frozen=True)
class MapEntry(Value):
    """What a map holds under a key. The driver's own map of modules is one."""

    key: Value
    is_module: bool = False
    is_outside: bool = False
    # Those that are then taken from it.
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class LaunchBuilder(Value):
    """The arguments so far of a launch, or the parameters of a kernel that is built in Rust."""

    function: Value
    place: HostPosition
    arguments: tuple[Parameter, ...] = ()
    is_open: bool = False
    builds_kernel: bool = False
    # A caller may know the arguments.
    is_parameter: bool = False


@dataclass(frozen=True)
class Closure(Value):
    node: Node
    scope: "LocalScope"


@dataclass(frozen=True)
class Either(Value):
    alternatives: tuple[Value, ...]


@dataclass(eq=False)
class Lazy(Value):
    """A value that is worked out when it is first needed. Most never are."""

    compute: Callable[[], Value] | None
    result: Value = field(default_factory=Unknown)
    # What says its type: the expression in its scope, or an annotation.
    node: Node | None = None
    scope: "LocalScope | None" = None
    annotation: str = ""
    # It has been `loosened`, which need not be done twice.
    is_loose: bool = False


@dataclass(eq=False)
class Variable(Value):
    """A variable that may change. Its current value is in the interpreter's `state`."""

    initial: Lazy


@dataclass(frozen=True, eq=False)
class LocalScope:
    source: HostSource
    function: HostItem
    names: Mapping[str, Lazy | Variable | HostItem] = field(default_factory=dict)
    # A statement that has none of these words is passed over.
    watched: frozenset[str] = frozenset()
    trail: Trail = ()

    def at(self, node: Node) -> HostPosition:
        return HostPosition(self.source, node.start_byte)


# Of `None`, of an error, and of an expression that does not return.
NOTHING = Either(())


def force(value: Value) -> Value:
    while isinstance(value, Lazy):
        if compute := value.compute:
            # A value that depends on itself finds the unknown result.
            value.compute = None
            value.result = force(compute())
        value = value.result
    return value


def alternatives(value: Value) -> tuple[Value, ...]:
    value = force(value)
    return value.alternatives if isinstance(value, Either) else (value,)


def needed(value: Value) -> list[Value]:
    """Returns the alternatives, without those that the others already cover."""
    found = alternatives(value)
    return [each for each in found if not (isinstance(each, Unknown) and each.is_spare)] or [*found]


def peek(value: Value) -> tuple[Value, ...]:
    """Returns the alternatives if they have been evaluated, and never evaluates them."""
    while isinstance(value, Lazy):
        if value.compute is None:
            value = value.result
        elif value.scope and isinstance(named := value.scope.names.get(text_of(value.node)), Lazy):
            value = named
        else:
            break
    return value.alternatives if isinstance(value, Either) else (value,)


def either(values: Iterable[Value]) -> Value:
    found: dict[object, Value] = {}
    for value in values:
        for each in alternatives(value):
            if not isinstance(each, LaunchBuilder):
                found[each] = each
                continue
            key = replace(each, arguments=()), len(each.arguments)
            like = found.get(key)
            found[key] = _merged(like, each) if isinstance(like, LaunchBuilder) else each
    if len(found) > MAX_ALTERNATIVES:
        return Unknown(f"one of more than {MAX_ALTERNATIVES} values")
    return next(iter(found.values())) if len(found) == 1 else Either(tuple(found.values()))


def _merged(one: LaunchBuilder, other: LaunchBuilder) -> LaunchBuilder:
    pairs = zip(one.arguments, other.arguments, strict=True)
    merged = (a if a.type == b.type else a._replace(type=abi.UNKNOWN) for a, b in pairs)
    return replace(one, arguments=tuple(merged))


def each_of(value: Value, change: Callable[[Value], Value]) -> Value:
    return either(map(change, alternatives(value)))


def needs_caller(value: Value) -> bool:
    """Tells whether the value depends on a parameter of the function that is being read."""
    for each in alternatives(value):
        match each:
            case Unknown(is_parameter=True) | LaunchBuilder(is_parameter=True):
                return True
            case TextValue(text) if PARAMETER_HOLE in text:
                return True
            case LoadedKernel(inner) | MapEntry(inner) | LaunchBuilder(inner) if needs_caller(
                inner
            ):
                return True
    return False


def without_caller(value: Value) -> Value:
    """Forgets that a value depends on parameters, when they are those of another function."""
    match value:
        case Unknown() | Struct():
            return replace(value, is_parameter=False)
        case TextValue(text):
            return replace(value, value=text.replace(PARAMETER_HOLE, HOLE))
        case LoadedKernel(name):
            return replace(value, name=each_of(name, without_caller))
    return value


def unknown_from(value: Value, text: str) -> Unknown:
    """Returns an unknown value that is derived from this one in a way that is not followed."""
    found = alternatives(value)
    is_outside = any(isinstance(each, Unknown | MapEntry) and each.is_outside for each in found)
    return Unknown(text, needs_caller(value), is_outside)


def loosened(value: Value) -> Value:
    """Returns what is still known of a value after unknown code may have changed it."""
    if isinstance(value, LaunchBuilder | ListValue):
        return replace(value, is_open=True)
    return Unknown("a value that is changed") if isinstance(value, TextValue | Constant) else value
