"""Makes sure of the parsers before the guard's other modules import them."""

from guards.cargo.model import Model
from guards.checks.guard import Outcome
from guards.checks.interop.parsers import require_parsers
from guards.config.config import Config


def check(model: Model, config: Config) -> Outcome:
    require_parsers("kernel-launches")
    from guards.checks.kernel_launches.findings import outcome

    return outcome(model, config)
