"""Keeping the secrets of signed URLs out of everything that is stored or printed."""

import re
from hashlib import sha256
from urllib.parse import unquote

_URL = re.compile(r"(https?://)([^\s/?#@]*@)?([^\s?#\"<>]*)(?:\?([^\s#\"<>]*))?", re.IGNORECASE)

# One entry for each common signing scheme: the query parameters whose presence identifies it, and a
# pattern that matches all the parameters that it adds.
_SCHEMES = [
    ({"x-amz-signature"}, r"x-amz-.*"),
    ({"x-goog-signature"}, r"x-goog-.*"),
    ({"x-oss-signature"}, r"x-oss-(?!process).*"),
    ({"q-signature"}, r"q-.*"),
    ({"sig", "sv"}, r"s(ig|[vestpris]|rt|pr|ip|dd|cid|[au]+oid|k\w+)"),  # Azure
    ({"signature", "policy"}, r"signature|policy|key-pair-id"),
    ({"signature", "expires"}, r"signature|expires|key(name|-pair-id)|\w*access\w*id|x-amz-.*"),
]
_SECRET_NAME = re.compile(
    r"token|secret|signature|credential|passw|hmac|jwt|(api|access|auth|sub\w*)[-_]?key"
    r"|^(sig|sign|auth|authorization|verify|tempauth|hdnts)$"
)
_HIDDEN = "hidden-"
_SENTENCE_END = ".,:;)'"


def without_secrets(text: str) -> str:
    """Remove credentials and signatures from every URL in a text.

    A well-known signature is dropped, so that a URL that is signed again names the same file.

    >>> without_secrets("https://host/a.jpg?versionId=3&X-Amz-Date=20270101&X-Amz-Signature=f00d")
    'https://host/a.jpg?versionId=3'

    Any other parameter that is named as a secret could be all that tells two pictures apart, so
    its value is replaced by a hash.

    >>> without_secrets("https://host/picture?token=abc")
    'https://host/picture?token=hidden-ba7816bf8f01cfea'
    """
    return _URL.sub(_redacted_url, text) if "://" in text and ("?" in text or "@" in text) else text


def _redacted_url(url: re.Match[str]) -> str:
    scheme, _credentials, path, query = url.groups()
    if query is None:
        return scheme + path
    pairs = query.rstrip(_SENTENCE_END).split("&")
    names = [unquote(pair.partition("=")[0]).lower() for pair in pairs]
    signing = "|".join(pattern for required, pattern in _SCHEMES if required <= set(names))
    kept = [
        _hashed_parameter(pair) if _SECRET_NAME.search(name) else pair
        for name, pair in zip(names, pairs, strict=True)
        if not (signing and re.fullmatch(signing, name))
    ]
    ending = query[len(query.rstrip(_SENTENCE_END)) :]
    return scheme + path + ("?" if kept else "") + "&".join(kept) + ending


def _hashed_parameter(pair: str) -> str:
    name, _, value = pair.partition("=")
    if not value or value.startswith(_HIDDEN):
        return pair
    return f"{name}={_HIDDEN}{sha256(value.encode(errors='replace')).hexdigest()[:16]}"
