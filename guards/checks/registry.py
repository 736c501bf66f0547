"""Every guard, in the order of the report."""

from guards.checks import (
    api_paths,
    every_run,
    ffi_signatures,
    licenses,
    lock_health,
    lock_parity,
    pin_copies,
    published_crates,
    shared_pins,
)
from guards.checks.guard import Guard
from guards.config.config import config_shape

_GUARDS: tuple[Guard, ...] = (
    lock_parity.GUARD,
    lock_health.GUARD,
    shared_pins.GUARD,
    published_crates.GUARD,
    licenses.GUARD,
    api_paths.GUARD,
    pin_copies.GUARD,
    ffi_signatures.GUARD,
)

GUARDS = {guard.name: guard for guard in _GUARDS}
CODES = {
    code.name: code
    for codes in (every_run.CODES, *(guard.codes for guard in _GUARDS))
    for code in codes
}
CONFIG_SHAPE = config_shape({guard.name: guard.config for guard in _GUARDS}, CODES)
