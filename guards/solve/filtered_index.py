"""The index that cargo gets in place of each registry: only the rows that one lock may have.

Cargo takes a crate that is missing there as one that does not exist, and backtracks in silence. So
the index holds all that the allowed rows can reach.
"""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import chain, islice
from pathlib import Path

from guards.cargo.lock import Slot
from guards.cargo.source import Origin
from guards.releases.index_rows import IndexDependency, Release, index_path
from guards.releases.registry_config import RegistryConfig
from guards.repo.toml import quote
from guards.solve.dependencies import AS_LOCKED, range_requirement
from guards.solve.forecast import Forecast
from guards.solve.walk import Walk

# The registries, including those with no rows, and each release with its row. It is hashable, so
# that equal questions can share one cargo call.
FilteredIndex = tuple[frozenset[Origin], frozenset[tuple[Release, bytes]]]


def filtered_index(walk: Walk, forecast: Forecast, *, keeps_ranges: bool) -> FilteredIndex:
    narrowed = dict(_narrowed_lines(walk, forecast)) if keeps_ranges else {}
    rows = frozenset((r, narrowed.get(r, r.line)) for r in _reachable(walk, forecast))
    registries = walk.choices.dependencies.registries.values()
    return frozenset(registry.origin for registry in registries), rows


def _reachable(walk: Walk, forecast: Forecast) -> set[Release]:
    choices = walk.choices
    dependencies = choices.dependencies
    of_slot = cache(lambda slot: list(walk.releases(slot)))

    def serving(slot: Slot, needs: IndexDependency) -> Iterable[Release]:
        matches = needs.takes
        if slot in choices.own:
            return (release for release in of_slot(slot) if matches(release.version))
        # Offer only the best release of a new crate. Its older releases would pull in many more
        # rows, and cargo would choose none of them.
        best = islice((r for r in walk.releases(slot) if matches(r.version)), 1)
        pin = forecast.pins.get(slot)
        foreseen = pin and matches(pin.version) and dependencies.release(pin)
        return [*best, foreseen] if foreseen else best

    # Cargo loads a patch whether it uses it or not.
    patches = (patch for name in dependencies.overridden for patch in dependencies.patches(name))
    found = set(filter(None, (dependencies.release(n) for n in patches if n.is_registry)))
    seen: set[object] = set()
    pending = [(needs.dependent(), needs) for needs in dependencies.roots]
    while pending:
        dependent, needs = pending.pop()
        key = needs if needs.range else (needs, dependent)
        if key in seen:
            continue
        seen.add(key)
        slots, in_range = walk.slots(dependent, needs)
        in_lock = (slot for slot in slots[1:] if slot in choices.own or slot in forecast.pins)
        for release in chain.from_iterable(serving(s, needs) for s in (*slots[:1], *in_lock)):
            if not (in_range and walk.limit_on(release, in_range)):
                found.add(release)
                features = needs.features
                if AS_LOCKED in features:
                    features |= _possibly_enabled_features(walk, release)
                if (release, features) not in seen:
                    seen.add((release, features))
                    pending += (
                        (d.dependent(release), d) for d in dependencies.of(release, features)
                    )
    return found


def _possibly_enabled_features(walk: Walk, release: Release) -> frozenset[str]:
    """Guesses the features that a dependent with an unreadable manifest has enabled.

    They are the features whose dependencies are all in the lock.
    """
    dependencies, own = walk.choices.dependencies, walk.choices.own.get(release.slot)
    locked = own and dependencies.release(own)
    if not locked:
        return frozenset(["default"])
    features = _features_within(locked, frozenset(dependencies.locked_below(release.slot)))
    return frozenset(feature for feature in features if not release.lacks(feature))


@cache
def _features_within(release: Release, crates: frozenset[str]) -> list[str]:
    return [
        feature
        for feature in release.features
        if all(needs.name in crates for needs in release.dependencies(frozenset([feature])))
    ]


def _narrowed_lines(walk: Walk, forecast: Forecast) -> Iterator[tuple[Release, bytes]]:
    """Yields rows whose wide requirements are narrowed to the range in the forecast.

    Otherwise cargo would move a requirement such as `>=0.5, <0.7` to the highest range in the lock.
    """
    narrower: dict[Release, dict[tuple[str, str], str]] = {}
    for dependent, needs, served in forecast.wide:
        pin = forecast.pins.get(dependent)
        release = pin and walk.choices.dependencies.release(pin)
        if release and not needs.owner and not served.version.is_pre_release:
            written, within = needs.requirement, range_requirement(served.version)
            text = f"{written}, {within}" if written.comparators else within
            narrower.setdefault(release, {})[needs.name, written.text] = text
    yield from ((release, release.line_with(each)) for release, each in narrower.items())


class IndexFolder:
    """The folder where one thread writes its filtered indexes. Unchanged files are reused."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._numbers: dict[Origin, int] = {}
        self._files: dict[str, bytes] = {}
        self._made: set[str] = set()
        shutil.rmtree(folder, ignore_errors=True)

    def write(self, index: FilteredIndex, config: RegistryConfig) -> list[str]:
        """Writes the index as local registries, and returns cargo's arguments for them."""
        origins, rows = index
        numbers = {o: self._numbers.setdefault(o, len(self._numbers)) for o in sorted(origins)}
        lines: dict[str, list[bytes]] = {}
        for release, line in sorted(rows, key=lambda row: row[0].version):
            assert release.node.origin, "a row is a registry's"
            path = f"{numbers[release.node.origin]}/index/{index_path(release.slot.name)}"
            lines.setdefault(path, []).append(line)
        self._replace_files({path: b"\n".join(each) for path, each in lines.items()})
        settings = []
        for origin, number in numbers.items():
            folder = self._folder / str(number)
            (folder / "index").mkdir(parents=True, exist_ok=True)
            # Cargo refuses a second definition of a source, so the config's own is redirected.
            name = config.source_name(origin)
            source = f"source.{quote(name or f'guards-registry-{number}')}"
            url = origin.spelled().removeprefix("registry+")
            if not name:
                settings.append(f"{source}.registry={quote(url)}")
            settings += [
                f'{source}.replace-with="guards-filtered-{number}"',
                f"source.guards-filtered-{number}.local-registry={quote(str(folder))}",
            ]
        return [word for setting in settings for word in ("--config", setting)]

    def _replace_files(self, files: Mapping[str, bytes]) -> None:
        for path in self._files.keys() - files.keys():
            (self._folder / path).unlink()
        for path, data in files.items():
            if data != self._files.get(path):
                if (folder := path.rpartition("/")[0]) not in self._made:
                    (self._folder / folder).mkdir(parents=True, exist_ok=True)
                    self._made.add(folder)
                (self._folder / path).write_bytes(data)
        self._files = dict(files)
