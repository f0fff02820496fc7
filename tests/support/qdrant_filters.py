"""How payload indexes and strict mode change what a Qdrant server makes of a filter."""

import operator

_CLAUSES = ("must", "should", "must_not")
_COMPARISONS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
_MATCHING_INDEX = {str: "keyword", int: "integer", bool: "bool"}


class Refusal(Exception):
    """An HTTP status and the server's message."""


def as_served(where, collection, data):
    """Refuse a filter as the server would, or rewrite it so that local mode answers as it would."""
    if not where:
        return None
    indexes, strict_mode = data.indexes[collection], data.strict_modes[collection] or {}
    if strict_mode.get("unindexed_filtering_retrieve") is False:
        for key in unindexed(where, indexes):
            message = f'Index required but not found for "{key}" of one of the following types'
            raise Refusal(400, f"Bad request: {message}")

    def rewrite(condition):
        if "range" in condition and indexes.get(condition["key"]) == "integer":
            points, _ = data.local.scroll(collection, limit=1 << 30)
            return {"has_id": [each.id for each in points if _in_range(each.payload, condition)]}
        parts = {
            name: list(map(rewrite, condition[name])) for name in _CLAUSES if name in condition
        }
        return parts or condition

    return rewrite(where)


def unindexed(condition, indexes):
    """The keys of those conditions for which there is no index of a suitable type."""
    if not condition:
        return []
    if "key" in condition:
        return [] if indexes.get(condition["key"]) in _suitable(condition) else [condition["key"]]
    parts = (part for name in _CLAUSES for part in condition.get(name, []))
    return [key for part in parts for key in unindexed(part, indexes)]


def _suitable(condition):
    if "range" in condition:
        dated = any(isinstance(bound, str) for bound in condition["range"].values())
        return ["datetime"] if dated else ["integer", "float"]
    match = condition["match"]
    return [_MATCHING_INDEX[type(match["any"][0] if "any" in match else match["value"])]]


def _in_range(payload, condition):
    """An integer index holds only integers, and cuts the fractions off a range's bounds."""
    parent, _, name = condition["key"].partition(".")
    value = payload.get(parent, {}).get(name.strip('"')) if name else payload.get(parent)
    bounds = condition["range"].items()
    return any(
        type(each) is int and all(_COMPARISONS[side](each, int(bound)) for side, bound in bounds)
        for each in (value if isinstance(value, list) else [value])
    )
