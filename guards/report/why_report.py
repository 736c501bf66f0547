"""What `guards why` says."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from guards.cargo.manifest import Declaration
from guards.policy.holdings import UNREACHED, Holding, Route, RouteUsers
from guards.report.json_report import SCHEMA_VERSION
from guards.report.terminal import Terminal, plain
from guards.report.text_report import place, row
from guards.words import count, some_of

_MAX_ROUTES = 5
_MAX_DEPENDENTS = 6

# Each holding is paired with its crate's name, since a pattern may match several crates.
Held = list[tuple[str, Holding]]


def render_why(holdings: Held, terminal: Terminal) -> str:
    return (
        "\n\n".join("\n".join(_holding_lines(name, held, terminal)) for name, held in holdings)
        + "\n"
    )


def _ranked_routes(holding: Holding) -> list[tuple[Route, RouteUsers]]:
    return sorted(holding.routes.items(), key=lambda item: (-len(item[1].workspaces), item[0]))


def _holding_lines(name: str, holding: Holding, terminal: Terminal) -> Iterator[str]:
    where = count(len(holding.workspaces), "workspace")
    if holding.package:
        title = f"{name} {holding.package.short_pin} from {holding.source}, in {where}"
    else:
        title = f"{name} is declared but not locked in {where}"
    yield terminal.paint(terminal.fold(plain(title), 0, 4), "bold")
    routes = _ranked_routes(holding)
    shown = routes if terminal.show_all else routes[:_MAX_ROUTES]
    for route, users in shown:
        yield from _route_lines(name, route, users, terminal)
    if hidden := len(routes) - len(shown):
        yield terminal.paint(f"  ... and {count(hidden, 'more route')}; `--all` shows them", "dim")
    last_links = {link for route, _ in shown for link in route.chain[-2:-1]}
    if others := sorted(holding.dependents - last_links):
        names = some_of(others, len(others) if terminal.show_all else _MAX_DEPENDENTS)
        yield "  " + terminal.fold(plain(f"also needed by {names}"), 2, 4)


def _route_lines(name: str, route: Route, users: RouteUsers, terminal: Terminal) -> Iterator[str]:
    if route.kind == UNREACHED:
        chain = "no member leads to it"
    elif not route.chain:
        chain = f"{name} is a member"
    else:
        members = list(users.members)
        start = f"({count(len(members), 'member')})" if members[1:] else members[0]
        kind = "" if route.kind == "normal" else f" ({route.kind})"
        chain = " -> ".join([start, *route.chain]) + kind
    yield "  " + terminal.paint(terminal.fold(plain(chain), 2, 6), "help")
    for verb, value, entries in (
        ("requires", route.requirement, users.requirements),
        ("patched to", route.override, users.overrides),
    ):
        if entries:
            places = [place(entry.location()) for entry in entries.values()]
            yield from row(f"    {verb} {plain(value)}", places, terminal)
    folders = [plain(repr(workspace)) for workspace in users.workspaces]
    yield from row(f"    in {count(len(folders), 'workspace')}", folders, terminal)


def render_why_json(asked: str, holdings: Held) -> str:
    held = [
        {
            "name": name,
            "version": holding.package.version.text if holding.package else None,
            "source": holding.source or None,
            "commit": (holding.package and holding.package.commit) or None,
            "workspaces": [repr(workspace) for workspace in holding.workspaces],
            "dependents": sorted(holding.dependents),
            "routes": [_route_json(route, users) for route, users in _ranked_routes(holding)],
        }
        for name, holding in holdings
    ]
    return json.dumps({"schema": SCHEMA_VERSION, "crate": asked, "held": held}) + "\n"


def _route_json(route: Route, users: RouteUsers) -> dict[str, Any]:
    return {
        "members": list(users.members),
        "chain": route.chain,
        "kind": route.kind,
        "requirement": route.requirement or None,
        "required_at": _places_json(users.requirements.values()),
        "patch": route.override or None,
        "patched_at": _places_json(users.overrides.values()),
        "workspaces": [repr(workspace) for workspace in users.workspaces],
    }


def _places_json(entries: Iterable[Declaration]) -> list[dict[str, Any]]:
    locations = (entry.location() for entry in entries)
    return [{"path": at.path, "line": at.line, "column": at.column} for at in locations]
