"""Descriptors by name: `moment-lbp:family=zernike:order=31`, and back again."""

import dataclasses
from collections.abc import Iterable
from functools import cache, lru_cache
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin, get_type_hints

from ..core.errors import LookalikeError, UsageError, unknown
from ..core.names import BOOLEANS
from .base import Descriptor
from .table import DESCRIPTORS, SETS

PLUGIN_GROUP = "lookalike.descriptors"


def descriptor_names() -> list[str]:
    """The built-in descriptors, then those of other installed packages."""
    return list(DESCRIPTORS | _plugins())


def descriptor_class(name: str) -> type[Descriptor]:
    """Import the class behind a name."""
    target = DESCRIPTORS.get(name) or _plugins().get(name)
    if target is None:
        raise unknown("descriptor", name, [*descriptor_names(), *SETS])
    return resolve_name(target)


def understands_text(spec: str) -> bool:
    """Whether a descriptor also describes words, in the same space as pictures."""
    return descriptor_class(spec.partition(":")[0]).understands_text


def parse_descriptor(spec: str) -> Descriptor:
    """Build the descriptor that a `spec` names: its name, and any options after a colon.

    >>> parse_descriptor("wavelet:levels=4").size
    26
    """
    name, *settings = (part.strip() for part in spec.split(":"))
    method = descriptor_class(name.lower())
    allowed = options(method)
    chosen = {}
    for setting in settings:
        option, equals, text = setting.partition("=")
        if option not in allowed:
            raise unknown(f"option of {name}", option, allowed)
        if not equals:
            raise UsageError(f"Give {option} a value, as in {name}:{option}=VALUE.")
        hint = get_type_hints(method)[allowed[option].name]
        chosen[allowed[option].name] = _option_value(f"{option} of {name}", hint, text)
    return method(**chosen)


def canonical_spec(spec: str, descriptor: Descriptor | None = None) -> str:
    """Spell a spec one way: options in the order declared, those at their default left out.

    With `descriptor`, the options are read from it and only the name from `spec`.
    """
    descriptor = descriptor or parse_descriptor(spec)
    settings = [
        f"{option}={_spelt(value)}"
        for option, field in options(type(descriptor)).items()
        if (value := getattr(descriptor, field.name)) != field.default
    ]
    return ":".join([spec.partition(":")[0].strip().lower(), *settings])


def expand_specs(specs: str | Iterable[str]) -> list[str]:
    """Turn `"best,lbp"` or a list of specs into canonical specs, each once."""
    members = [member for name in split_names(specs) for member in SETS.get(name, [name])]
    if not members:
        raise UsageError("Name at least one descriptor.")
    return list(dict.fromkeys(map(_canonical_spec, members)))


def split_names(names: str | Iterable[str]) -> list[str]:
    """Accept a list, or names separated by commas."""
    parts = names.split(",") if isinstance(names, str) else names
    return [part.strip() for part in parts if part.strip()]


def options(method: type[Descriptor]) -> dict[str, dataclasses.Field[Any]]:
    """A descriptor's options, as users spell them."""
    return {f.name.replace("_", "-"): f for f in dataclasses.fields(method) if f.init}


def profile(spec: str) -> dict[str, Any]:
    """Describe a descriptor for a listing. Each option has its choices, the default first."""
    method = descriptor_class(spec.partition(":")[0])
    try:
        size = parse_descriptor(spec).size or None
    except LookalikeError:  # It depends on an option that has no default, or on a missing extra.
        size = None
    choices = {}
    for option, field in options(method).items():
        hint = get_type_hints(method)[field.name]
        values = [field.default, *((True, False) if hint is bool else get_args(hint))]
        choices[option] = list(dict.fromkeys(map(_spelt, values)))
    return {
        "name": spec,
        "summary": (method.__doc__ or "").strip().partition("\n")[0],
        "size": size,
        "distances": list(method.distances),
        "options": choices,
    }


@lru_cache(256)
def _canonical_spec(spec: str) -> str:
    """Every search names its descriptors, and parsing them takes as long as decoding a query."""
    return canonical_spec(spec)


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _option_value(option: str, hint: Any, text: str) -> object:
    if hint is bool or get_origin(hint) is Literal:
        choices = BOOLEANS if hint is bool else {str(value): value for value in get_args(hint)}
        if text.lower() not in choices:
            raise unknown(option, text, choices)
        return choices[text.lower()]
    try:
        return hint(text)
    except ValueError:
        wanted = "a whole number" if hint is int else "a number"
        raise UsageError(f"The {option} must be {wanted}, not {text!r}.") from None


@cache
def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=PLUGIN_GROUP)}
