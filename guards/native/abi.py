"""Describes types and signatures as a call sees them on 64-bit Linux.

It also holds the tables of the type names that are known without a definition.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from guards.repo.text import TextFile

POINTER_BYTES = 8
# A longer chain of aliases, such as a cycle, is left undecided.
MAX_ALIASES = 32


class Type(NamedTuple):
    """A base type behind `depth` pointers. A function counts as `void`."""

    kind: Literal["integer", "float", "void", "never", "struct", "wide pointer", "unknown"]
    size: int = 0
    # None where it does not matter or varies with the processor: `bool`, `char`, enums.
    signed: bool | None = None
    depth: int = 0
    is_array: bool = False

    def after(self, steps: str) -> "Type":
        """Applies each step in turn: `*` makes a pointer, `[` an array and `(` a function."""
        result = self
        for step in steps:
            if step == "*":
                result = result._replace(depth=result.depth + 1, is_array=False)
            else:
                result = (VOID if step == "(" else result)._replace(is_array=True)
        return result


UNKNOWN = Type("unknown")
VOID = Type("void")
NEVER = Type("never")
STRUCT = Type("struct")
ENUM = Type("integer", 4)
# To a slice, a `str` or a trait object: an address, and a length or a table.
WIDE_POINTER = Type("wide pointer", 2 * POINTER_BYTES)
HANDLE = VOID.after("*")


class WrittenType(NamedTuple):
    """A type as it is written: a base that may be a name to look up, and `Type.after`'s steps."""

    base: Type | str
    steps: str = ""


class Parameter(NamedTuple):
    """A parameter of a function, or the value that it returns."""

    type: Type
    # As it is written, on one line.
    text: str
    name: str = ""


class Signature(NamedTuple):
    file: TextFile
    offset: int
    language: str
    # None where a macro or a condition hides them.
    parameters: tuple[Parameter, ...] | None
    result: Parameter
    is_variadic: bool = False


def agreed(meanings: Iterable[Type]) -> Type:
    """Returns the type that all the definitions of a name share, or `UNKNOWN` if they differ."""
    found = None
    for meaning in meanings:
        if meaning == UNKNOWN or found not in (None, meaning):
            return UNKNOWN
        found = meaning
    return found or UNKNOWN


def _table(rows: dict[Type, str]) -> dict[str, Type]:
    return {name: meaning for meaning, names in rows.items() for name in names.split()}


def integer(size: int, signed: bool | None = None) -> Type:
    return Type("integer", size, signed)


# Spelled alike in C and in the `libc` crate.
POSIX_TYPES = _table(
    {
        integer(1, True): "int8_t",
        integer(1, False): "uint8_t",
        integer(2, True): "int16_t",
        integer(2, False): "uint16_t in_port_t sa_family_t",
        integer(4, True): "int32_t pid_t clockid_t key_t",
        integer(4, False): "uint32_t uid_t gid_t mode_t socklen_t useconds_t in_addr_t",
        integer(4): "wchar_t",
        integer(8, True): "int64_t ssize_t ptrdiff_t intptr_t intmax_t off_t off64_t time_t",
        integer(8, False): "uint64_t size_t uintptr_t uintmax_t dev_t ino_t pthread_t",
    }
)

# Spelled alike in CUDA's headers and in the bindings to them.
CUDA_TYPES = _table(
    {
        HANDLE: """cudaStream_t cudaEvent_t cudaGraph_t cudaGraphExec_t cudaGraphNode_t cudaArray_t
            cudaMemPool_t cudaFunction_t cudaKernel_t CUstream CUevent CUcontext CUmodule CUfunction
            CUkernel CUlibrary CUgraph CUgraphExec CUarray CUmemoryPool cublasHandle_t
            cublasLtHandle_t cudnnHandle_t cusparseHandle_t cusolverDnHandle_t curandGenerator_t
            ncclComm_t""",
        ENUM: """cudaError_t cudaError CUresult cudaMemcpyKind cudaDataType cudaDataType_t
            cublasStatus_t cudnnStatus_t cusparseStatus_t curandStatus_t cufftResult
            ncclResult_t""",
        integer(4, True): "CUdevice cufftHandle",
        integer(8, False): """CUdeviceptr CUmemGenericAllocationHandle cudaTextureObject_t
            cudaSurfaceObject_t""",
    }
)

RUST_PRIMITIVES = _table(
    {
        **{integer(size, True): f"i{size * 8}" for size in (1, 2, 4, 16)},
        **{integer(size, False): f"u{size * 8}" for size in (1, 2, 4, 16)},
        integer(8, True): "i64 isize",
        integer(8, False): "u64 usize",
        integer(1): "bool",
        integer(4): "char",
        Type("float", 4): "f32",
        Type("float", 8): "f64",
    }
)

# `core::ffi`, and its copies in `std` and `libc`.
RUST_C_TYPES = _table(
    {
        VOID: "c_void",
        integer(1): "c_char",
        integer(1, True): "c_schar",
        integer(1, False): "c_uchar",
        integer(2, True): "c_short",
        integer(2, False): "c_ushort",
        integer(4, True): "c_int RawFd",
        integer(4, False): "c_uint",
        integer(8, True): "c_long c_longlong",
        integer(8, False): "c_ulong c_ulonglong",
        Type("float", 4): "c_float",
        Type("float", 8): "c_double",
    }
)

# Those of one word. `c_arithmetic` reads the rest.
C_TYPES = _table(
    {
        VOID: "void",
        integer(1): "bool _Bool char",
        integer(2, False): "char16_t ushort u_short",
        integer(4, True): "int",
        integer(4, False): "char32_t uint u_int",
        integer(8, False): "ulong u_long",
        integer(16, True): "__int128 __int128_t",
        integer(16, False): "__uint128_t",
        Type("float", 4): "float",
        Type("float", 8): "double",
    }
)


def c_arithmetic(words: list[str]) -> Type:
    """Reads a type that has a size or a sign among its words, such as `long unsigned int`."""
    rest = [word for word in words if word not in ("signed", "unsigned", "short", "long", "int")]
    if rest == ["double"] and "long" in words:
        return Type("float", 16)
    if rest not in ([], ["char"], ["__int128"]):
        return UNKNOWN
    size = C_TYPES[rest[0]].size if rest else 2 if "short" in words else 8 if "long" in words else 4
    return integer(size, "unsigned" not in words)
