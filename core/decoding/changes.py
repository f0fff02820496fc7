"""Which files decode to other pixels today than when an index of format 1 described them."""


def may_have_changed_since_format_1(data: bytes) -> bool:
    """Whether an image that an index of format 1 holds must be described again.

    No rule of decoding has changed since then.
    """
    return False
