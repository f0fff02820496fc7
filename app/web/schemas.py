"""What the API takes and gives. The descriptions become its OpenAPI reference."""

from typing import Annotated, Any

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ...core.entries import Region
from ...search.ranking.candidates import K_FACTOR
from ...search.rerankers.table import RERANKERS

MAX_K = 1000
MAX_OFFSET = 10_000
MAX_EXAMPLES = 100
MAX_TEXTS = 8
MAX_CONDITIONS = 32
MAX_TEXT = 4096

Condition = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT)]
WHERE = "Conditions such as `label=bus` or `year>=2020`, as `--where` takes them. Repeatable."


class MatchForm(BaseModel):
    """Give `image` or `id`."""

    model_config = ConfigDict(extra="forbid", str_max_length=MAX_TEXT)

    image: UploadFile | None = Field(None, description="A picture to search by.")
    id: str | None = Field(None, description="Or else the id or key of an indexed image.")
    k: int = Field(10, ge=1, le=MAX_K, description="How many hits.")
    where: list[Condition] = Field([], max_length=MAX_CONDITIONS, description=WHERE)
    region: str | None = Field(
        None, description="`left,top,width,height`, in pixels of the upright picture."
    )
    by_image: bool = Field(False, description="In a tiled index, only each image's best tile.")


class SearchForm(MatchForm):
    """Give `image`, `id` or `text`."""

    text: str | None = Field(None, description="Words to search by, or to add to the picture.")
    unlike_text: list[str] = Field(
        [], max_length=MAX_TEXTS, description="Words for what is not wanted. Repeatable."
    )
    descriptors: str | None = Field(None, description="Separated by commas. By default, all.")
    weights: str | None = Field(None, description="One for each descriptor, separated by commas.")
    distance: str | None = Field(None, description="By default, each descriptor's own.")
    like: list[str] = Field(
        [], max_length=MAX_EXAMPLES, description="Ids or keys of wanted images. Repeatable."
    )
    unlike: list[str] = Field(
        [], max_length=MAX_EXAMPLES, description="Ids or keys of unwanted images. Repeatable."
    )
    rerank: str | None = Field(
        None, description=" ".join(f"`{name}`: {each.summary}" for name, each in RERANKERS.items())
    )
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="How many of the nearest to leave out.")
    max_distance: float | None = Field(None, ge=0, description="Leave out hits further than this.")
    exact: bool = Field(False, description="Scan every stored vector.")
    k_factor: float = Field(K_FACTOR, ge=1, le=100, description="Trades time for recall.")


class Image(BaseModel):
    """An indexed image, or one tile of it."""

    key: str = Field(description="Unique in the index, and safe in a URL.")
    id: str = Field(description="The table row's own id, or else the URI.")
    uri: str
    label: str | None
    metadata: dict[str, Any]
    region: Region | None = Field(None, description="A tile's left, top, width and height.")


class SizedImage(Image):
    """An image with the size that a search's `region` refers to."""

    size: tuple[int, int] | None = Field(description="Width and height; null if it is unreadable.")


class Hit(Image):
    """An image with its distance from the query."""

    distance: float


class Hits(BaseModel):
    """What `lookalike search --json` prints."""

    query: str = Field(description="The upload's file name, the image's id, or the text.")
    hits: list[Hit] = Field(description="Nearest first.")


class Match(Hit):
    """An image that is verified to share a part with the query."""

    inliers: int = Field(description="How many pairs of keypoints agree on where that part is.")
    mirrored: bool
    in_query: list[tuple[float, float]] = Field(description="Its four corners, as x and y.")
    in_image: list[tuple[float, float]] = Field(description="The same corners in the image.")
    size: tuple[int, int] = Field(description="The image's width and height.")


class Matches(BaseModel):
    """What `lookalike match --json` prints."""

    query: str = Field(description="The upload's file name, or the image's id.")
    hits: list[Match] = Field(description="The surest first. Empty if there is no match.")
    size: tuple[int, int] = Field(description="The query's width and height.")
    reason: str | None = Field(description="Why there is no match, if there is none.")


class Images(BaseModel):
    """A page of images, in order of key."""

    images: list[Image]
    next: str | None = Field(description="The `start` of the next page, if there is one.")


class Preview(BaseModel):
    """An upload as the index would see it, in a form that any browser shows."""

    size: tuple[int, int] = Field(description="Width and height.")
    thumbnail: str = Field(description="A JPEG, as a data URL.")


class Descriptor(BaseModel):
    """One of the index's descriptors."""

    name: str
    weight: float = Field(description="Its share in a search that chooses none. It may be 0.")
    distances: list[str] = Field(description="All that suit it.")
    prepared: list[str] = Field(description="Those it was indexed for. The first is its default.")
    understands_text: bool


class Overview(BaseModel):
    """What the index holds, and how it can be searched."""

    name: str
    revision: str = Field(description="Changes when a run has changed the index.")
    images: int = Field(description="Each tile counts as one.")
    descriptors: list[Descriptor]
    rerankers: dict[str, str] = Field(description="What `rerank` can be here, and what each does.")
    can_match: bool = Field(description="Whether it has the keypoints that matching needs.")
    fields: list[str] = Field(description="The keys of metadata and files that `where` can name.")
    max_upload_bytes: int


class Label(BaseModel):
    """A label, and how many images have it."""

    label: str
    images: int


class BackgroundResult(BaseModel):
    """Part of a result that is worked out in the background."""

    total: int = Field(description="How many there are in all.")
    pending: bool = Field(description="Whether a newer result is on its way. If so, ask again.")


class Labels(BackgroundResult):
    """Labels, in alphabetical order."""

    labels: list[Label]


class Duplicate(Hit):
    """A member of a group of duplicates, with its distance from the first."""

    relation: str | None = Field(description="What it is to the first, as `mirrored, resized`.")
    reason: str | None = Field(description="For the first: why it is the one to keep.")
    size: tuple[int, int] | None = Field(description="Width and height.")
    bytes: int | None
    format: str | None


class Group(BaseModel):
    """Copies of one picture."""

    images: int = Field(description="How many there are.")
    hits: list[Duplicate] = Field(description="The one to keep, and up to 99 of its copies.")


class Progress(BaseModel):
    """How far a search for duplicates has come."""

    stage: str
    done: int
    total: int | None = Field(description="How many images the stage has, if that is known.")


class Duplicates(BackgroundResult):
    """A page of the groups that `lookalike duplicates` finds."""

    groups: list[Group]
    copies: int = Field(description="How many images, in all the groups, are not the first.")
    bytes: int = Field(description="What those take.")
    warnings: list[str] = Field(description="What may be missing, and why.")
    cancelled: bool = Field(description="Whether the search for a newer result was cancelled.")
    progress: Progress


class ChoicesForm(BaseModel):
    """Where one's choices differ from keeping only the first of each group."""

    model_config = ConfigDict(extra="forbid")

    keep: str = Field("", description="The keys of copies to keep, separated by commas.")
    delete: str = Field("", description="The keys of first images to delete, likewise.")


class Status(BaseModel):
    """A probe's answer, or that to a request which has nothing to return."""

    ok: bool


class Problem(BaseModel):
    """Any error."""

    detail: str = Field(description="The cause, in a sentence.")
