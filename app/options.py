"""Options that several commands share."""

from typing import Annotated

from typer import Option

from ..core.errors import UsageError

Store = Annotated[
    str,
    Option(
        envvar="LOOKALIKE_STORE",
        metavar="FOLDER|URL",
        help="An embedded store, or a Qdrant server (with its key in QDRANT_API_KEY).",
    ),
]
Name = Annotated[str, Option(metavar="NAME", help="The index within the store.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Descriptors = Annotated[
    str | None,
    Option(metavar="A,B", help="Which of the index's descriptors to use. By default, all."),
]
Weights = Annotated[
    str | None, Option(metavar="W,W", help="One weight for each fused descriptor, in order.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="KEY=VALUE",
        help="Keep to matches. Also KEY=A,B, KEY=LOW..HIGH, !=, <, <=, >, >=. Repeatable.",
    ),
]
Rerank = Annotated[
    str | None,
    Option(
        metavar="diffusion|geometry",
        help="Also rank by the candidates' likeness to each other, or by matching keypoints.",
    ),
]

# Spelt out here, not imported, so that --help loads no library.
STORE = ".lookalike"
NAME = "images"


def numbers(text: str | None, option: str) -> list[float] | None:
    """Read an option's comma-separated numbers."""
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise UsageError(f"{option} takes numbers separated by commas, not {text!r}.") from None


def box(text: str | None, option: str) -> tuple[int, int, int, int] | None:
    """Read an option's left, top, width and height."""
    if text is None:
        return None
    try:
        left, top, width, height = map(int, text.split(","))
    except ValueError:
        raise UsageError(
            f"{option} takes four whole numbers of pixels, left,top,width,height, not {text!r}."
        ) from None
    return left, top, width, height
