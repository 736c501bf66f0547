"""Every guard, in the order of the report."""

from guards.checks import every_run, lock_parity
from guards.checks.guard import Guard
from guards.config.config import config_shape

_GUARDS: tuple[Guard, ...] = (
    lock_parity.GUARD,
)  # fmt: skip

GUARDS = {guard.name: guard for guard in _GUARDS}
CODES = {
    code.name: code
    for codes in (every_run.CODES, *(guard.codes for guard in _GUARDS))
    for code in codes
}
CONFIG_SHAPE = config_shape({guard.name: guard.config for guard in _GUARDS}, CODES)
