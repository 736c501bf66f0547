"""The type tables, held to what real compilers say."""

import platform
import sys

import pytest

from guards.native import abi
from guards.native.types import spell_parameter

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or platform.architecture()[0] != "64bit",
    reason="the tables are for 64-bit Linux",
)

C_PROGRAM = """
#define _GNU_SOURCE
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>
#include <uchar.h>
enum colour { RED };
#define SHOW(T) printf("%zu %d %d\\n", sizeof(T), (T)0.25 != (T)0.5, (T)-1 < (T)0);
int main(void) { printf("%zu\\n", sizeof(void *)); BODY }
"""

RUST_PROGRAM = """
use std::{ffi::*, mem::size_of, os::fd::RawFd};
#[repr(C)] enum Colour { Red }
macro_rules! show { ($t:ty) => { {
    let (is_float, is_signed) = (0.25 as $t != 0.5 as $t, <$t>::MIN < 0 as $t);
    println!("{} {} {}", size_of::<$t>(), is_float as u8, is_signed as u8)
} } }
fn main() { println!("{}", size_of::<Option<fn()>>()); BODY }
"""


def assert_measured(repo, build, table):
    built = repo.run(*build, "-o", "sizes")
    assert built.status == 0, built
    pointer, *rows = repo.run(repo.root / "sizes").stdout.splitlines()
    assert int(pointer) == abi.POINTER_BYTES
    for (name, meaning), row in zip(table.items(), rows, strict=True):
        size, is_float, is_signed = map(int, row.split())
        kind = "float" if is_float else "integer"
        signed = None if meaning.signed is None else bool(is_signed)
        assert meaning == abi.Type(kind, size, signed), name


def test_c_types_are_as_gcc_has_them(repo, needs):
    spellings = [
        f"{sign} {size}".strip()
        for sign in ("", "signed", "unsigned")
        for size in ("short", "short int", "long", "long int", "long long", "long long int")
    ]
    spellings += ["signed", "unsigned", "signed char", "unsigned char", "unsigned int"]
    spellings += ["long unsigned int", "long double", "unsigned __int128"]
    table = {text: spell_parameter(f"{text} x")[1].base for text in spellings}
    table |= abi.C_TYPES | abi.POSIX_TYPES | {"enum colour": abi.ENUM}
    del table["void"]
    repo.write("sizes.c", C_PROGRAM.replace("BODY", " ".join(f"SHOW({name})" for name in table)))
    assert_measured(repo, [needs("gcc"), "sizes.c"], table)


def test_rust_types_are_as_rustc_has_them(repo, needs):
    table = abi.RUST_PRIMITIVES | abi.RUST_C_TYPES | {"Colour": abi.ENUM}
    del table["c_void"]
    body = "".join(
        f'println!("{{}} 0 0", size_of::<{name}>());'
        if name in ("bool", "char", "Colour")
        else f"show!({name});"
        for name in table
    )
    repo.write("sizes.rs", RUST_PROGRAM.replace("BODY", body))
    assert_measured(repo, [needs("rustc"), "--edition=2021", "sizes.rs"], table)
