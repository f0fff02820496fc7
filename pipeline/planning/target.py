"""Which collections a run writes to: the live ones, new ones beside them, or both."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.distances import find_distance, require_suitable
from ...core.errors import UsageError, require_range
from ...descriptors.base import Descriptor
from ...descriptors.specs import canonical_spec, expand_specs, parse_descriptor, split_names
from ...descriptors.table import KEYPOINTS
from ...descriptors.weights import default_weights
from ...store.base import Layout
from ...store.catalog import Catalog, CollectionInfo, Settings
from ...store.collection import Encoding

MAX_DESCRIPTORS = 62
"""A plan keeps one bit for each descriptor in a 64-bit integer."""


@dataclass(frozen=True)
class Request:
    """What the user asked for. Whatever is None stays as the index has it."""

    descriptors: list[str] | None
    distances: list[str] | None
    settings: Mapping[str, Any]
    """Fields of `Settings` and `Layout`."""
    rebuild: bool

    @classmethod
    def checked(
        cls,
        descriptors: str | Iterable[str] | None,
        distances: str | Iterable[str] | None,
        rebuild: bool,
        **settings: Any,
    ) -> "Request":
        """Build a request, after the checks that do not depend on the index."""
        given = {name: value for name, value in settings.items() if value is not None}
        for name, low in {"max_side": 0, "tile": 0, "shards": 1, "replicas": 1}.items():
            require_range(_option(name), given.get(name, low), low)
        if 0 < given.get("tile", 0) < 8:
            raise UsageError(f"--tile must be at least 8, or 0 for none, not {given['tile']}.")
        specs = None if descriptors is None else expand_specs(descriptors)
        names = split_names(distances or []) or None
        for name in names or []:
            find_distance(name)
            for spec in [spec for spec in specs or [] if spec != KEYPOINTS]:
                require_suitable(name, parse_descriptor(spec).values, spec)
        return cls(specs, names, given, rebuild)

    def applied_to(self, settings: Settings) -> Settings:
        """Return the settings with the requested ones in their place."""
        layout = {name: self.settings.get(name, old) for name, old in vars(settings.layout).items()}
        others = {name: value for name, value in self.settings.items() if name not in layout}
        return replace(settings, **others, layout=Layout(**layout))


@dataclass(frozen=True)
class NewCollection:
    """A collection that has yet to be created."""

    descriptor: Descriptor
    distances: list[str]


@dataclass(frozen=True)
class Target:
    """The collections and settings that the index is to have when the run ends."""

    settings: Settings
    specs: list[str]
    existing: dict[str, CollectionInfo]
    """Live collections, and those that an interrupted run had begun."""
    to_create: dict[str, NewCollection]
    staged: bool
    """Whether new collections are built beside the live ones, to go live together at the end."""
    weights: dict[str, float]

    @property
    def columns(self) -> dict[str, str]:
        """The table column of each descriptor that is precomputed."""
        return {spec: column for spec in self.specs if (column := parse_descriptor(spec).column)}

    @property
    def reads_images(self) -> bool:
        """Whether any descriptor is computed from pixels."""
        return len(self.columns) < len(self.specs)

    @property
    def neural(self) -> bool:
        """Whether any descriptor is a learned embedding."""
        return any(parse_descriptor(spec).neural for spec in self.specs)

    def bits(self, specs: Iterable[str]) -> int:
        """Return a bit mask in which bit i is set if `self.specs[i]` is among `specs`."""
        return sum(1 << self.specs.index(spec) for spec in specs)


def choose_target(catalog: Catalog | None, request: Request, refit: Sequence[str] = ()) -> Target:
    """Combine a request with what the index has. `refit` names live collections to build again."""
    live = catalog.live.collections if catalog else {}
    settings = request.applied_to(catalog.live.settings if catalog else Settings())
    specs = request.descriptors or list(live) or expand_specs("default")
    kept = {}
    if catalog and not request.rebuild:
        _require_same_settings(catalog.live.settings, settings)
        for spec, info in live.items():
            _require_usable(spec, info, request.distances if spec in specs else None)
        kept = {spec: info for spec, info in live.items() if spec not in refit}
        specs = list(dict.fromkeys([*live, *specs]))
    # Every search opens the first collection, to count images. That of keypoints is slow to open.
    specs = sorted(specs, key=lambda spec: spec == KEYPOINTS)
    require_range("The number of descriptors", len(specs), 1, MAX_DESCRIPTORS)

    pending = catalog.pending if catalog else None
    begun = pending.collections if pending and pending.settings == settings else {}
    existing, to_create = dict(kept), {}
    for spec in [spec for spec in specs if spec not in kept]:
        if spec in refit:
            new = NewCollection(parse_descriptor(live[spec].pinned), live[spec].distances)
        else:
            new = _new_collection(
                spec, request.distances or (live[spec].distances if spec in live else None)
            )
        if spec in begun and begun[spec] != live.get(spec) and _can_resume(begun[spec], spec, new):
            existing[spec] = begun[spec]
        else:
            to_create[spec] = new
    chosen_anew = request.rebuild and request.descriptors
    weights = default_weights(specs, catalog.live.weights if catalog and not chosen_anew else {})
    staged = bool(live) and len(kept) < len(specs)
    target = Target(settings, specs, existing, to_create, staged, weights)
    if settings.tile and target.columns:
        raise UsageError("Precomputed vectors describe whole images, so they cannot be tiled.")
    return target


def _new_collection(spec: str, distances: list[str] | None) -> NewCollection:
    descriptor = parse_descriptor(spec).pinned()
    distances = list(descriptor.distances and (distances or descriptor.distances))
    for name in distances:
        require_suitable(name, descriptor.values, spec)
    return NewCollection(descriptor, distances)


def _can_resume(info: CollectionInfo, spec: str, new: NewCollection) -> bool:
    """Whether a collection that an interrupted run began is just the one that is wanted now."""
    wanted = canonical_spec(spec, new.descriptor), new.descriptor.version, new.distances
    return (info.pinned, info.version, info.distances) == wanted


def _require_same_settings(stored: Settings, wanted: Settings) -> None:
    old, new = (vars(each.layout) | vars(each) | {"layout": None} for each in (stored, wanted))
    for name in old:
        if old[name] != new[name]:
            built = "left unset" if old[name] is None else old[name]
            raise UsageError(
                f"The index was built with {_option(name)} {built}, not {new[name]}. Add "
                "--rebuild to build it again, or choose another --name."
            )


def _require_usable(spec: str, info: CollectionInfo, distances: list[str] | None) -> None:
    Encoding(spec, info, {}).descriptor  # noqa: B018  It refuses another version.
    missing = [name for name in distances or [] if name not in info.distances]
    if missing and info.distances:
        raise UsageError(
            f"{spec} is indexed for {', '.join(info.distances)}. Searching by {missing[0]} works "
            "as it is; add --rebuild to index for it too."
        )


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
