"""How much each descriptor counts for when several are fused and the user gives no weights."""

from collections.abc import Mapping, Sequence

from .specs import descriptor_class
from .table import KEYPOINTS, MEANING, SETS

_ONLY_FOR_DUPLICATES = "thumbnail"
_NETWORK_TO_REST = 9
"""A network's embedding ranks far better than the classical descriptors, which would dilute it."""


def usual_weights(specs: Sequence[str]) -> dict[str, float]:
    """Weigh descriptors that were chosen together.

    The largest set that is wholly among them has its own weights, and any other descriptor has 1.
    Networks then get nine times the weight of all the rest.

    >>> usual_weights(["hsv", "lbp"]), usual_weights(["hsv", "covariance", "thumbnail", "lbp"])
    ({'hsv': 1, 'lbp': 1}, {'hsv': 1, 'covariance': 3, 'thumbnail': 0, 'lbp': 1})
    >>> usual_weights(["hsv", "lbp", "dinov2"])
    {'hsv': 1, 'lbp': 1, 'dinov2': 18.0}
    >>> usual_weights(["covariance", "hsv", "thumbnail", "meaning"])["meaning"]
    36.0
    """
    members = _largest_set(specs)
    return _led_by_networks({spec: members.get(spec, 1) for spec in specs})


def default_weights(specs: Sequence[str], before: Mapping[str, float]) -> dict[str, float]:
    """Weigh an index's descriptors for searches that name none, given its weights so far.

    A descriptor that is added to an index must not make those searches worse. So it counts only
    if it is known to help: if it is a network, or completes a set.

    >>> default_weights(["lbp", "hsv", "hu"], {"lbp": 1, "hsv": 1})
    {'lbp': 1, 'hsv': 1, 'hu': 0}
    """
    members = _largest_set(specs)
    if KEYPOINTS in specs:
        others = [spec for spec in specs if spec != KEYPOINTS]
        before = {spec: weight for spec, weight in before.items() if spec != KEYPOINTS}
        return default_weights(others, before) | {KEYPOINTS: 0}
    if not before:
        weights = usual_weights(specs)
    elif members.keys() <= before.keys():
        weights = {spec: before.get(spec, 0) for spec in specs}
    else:
        weights = {spec: members.get(spec, 0) for spec in specs}
    if any(weight for spec, weight in weights.items() if spec != _ONLY_FOR_DUPLICATES):
        weights |= {spec: 0 for spec in specs if spec == _ONLY_FOR_DUPLICATES}
    return _led_by_networks(weights)


def _largest_set(specs: Sequence[str]) -> Mapping[str, float]:
    """Return the classical members of a set. Keypoints and networks have rules of their own."""
    # `_is_network` would import the network's module, which a run without it should not pay for.
    fused = (
        {spec: weight for spec, weight in members.items() if spec not in (KEYPOINTS, MEANING)}
        for members in SETS.values()
    )
    present = [members for members in fused if members.keys() <= set(specs)]
    return max(present, key=len, default={})


def _led_by_networks(weights: dict[str, float]) -> dict[str, float]:
    networks = list(filter(_is_network, weights))
    rest = sum(weight for spec, weight in weights.items() if spec not in networks)
    return weights | {spec: _NETWORK_TO_REST * rest / len(networks) or 1 for spec in networks}


def _is_network(spec: str) -> bool:
    method = descriptor_class(spec.partition(":")[0])
    return method.neural and method.input == "pixels"
