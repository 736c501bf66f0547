"""Takes a Rust type apart into a base, and the pointers and arrays around it."""

import re
from functools import cache

from guards.checks.interop import abi
from guards.checks.interop.abi import UNKNOWN, Spelling, Type
from guards.checks.interop.parsers import parse_item, text_of

# What each wrapper adds to its argument. `Option` is passed as a pointer only if it holds one.
_WRAPPERS = {"NonNull": "*", "Box": "*", "Option": ""} | dict.fromkeys(
    ("MaybeUninit", "ManuallyDrop", "Pin", "Cell", "UnsafeCell", "NonZero"), ""
)
_UNSIZED = re.compile(r"str|(?:(?:::)?(?:std::|core::)?(?:ffi|path)::)?(?:CStr|OsStr|Path)")


@cache
def spell(text: str) -> Spelling:
    item = parse_item("rust", f"type T = {text};")
    node = item.child_by_field_name("type") if item else None
    steps = ""
    base: Type | str = UNKNOWN
    is_optional = False
    while node:
        kind, inner = node.type, node.child_by_field_name("type")
        if kind in ("pointer_type", "reference_type"):
            steps, node = "*" + steps, inner
        elif kind == "array_type" and node.child_by_field_name("length"):
            steps, node = "[" + steps, node.child_by_field_name("element")
        elif kind == "generic_type":
            name = text_of(inner).rpartition(":")[2]
            if name not in _WRAPPERS:
                base = text_of(inner)
                break
            is_optional = is_optional or (name == "Option" and not steps)
            steps, node = _WRAPPERS[name] + steps, node.named_children[-1].named_children[0]
        elif kind in ("array_type", "dynamic_type", "bounded_type") or _UNSIZED.fullmatch(
            text_of(node)
        ):
            if not steps.startswith("*"):
                return Spelling(UNKNOWN)
            # `Option` adds nothing to its width.
            return Spelling(abi.WIDE_POINTER, steps[1:])
        else:
            is_name = kind in ("primitive_type", "type_identifier", "scoped_type_identifier")
            plain = {"unit_type": abi.VOID, "never_type": abi.NEVER, "function_type": abi.HANDLE}
            base = text_of(node).replace(" ", "") if is_name else plain.get(kind, UNKNOWN)
            break
    return Spelling(base, steps + "?" * is_optional)
