"""A query that is words, and not a picture."""

from dataclasses import dataclass

from ..core.errors import UsageError


@dataclass(frozen=True)
class Text:
    """Words to search by. They need a descriptor that understands text, such as `meaning`.

    A plain string is a path, a URL or an id, so words are always wrapped in this class.

    Args:
        words: What the wanted pictures show.

    Example:
        `searcher.search(Text("a red bus"), unlike=Text("night"))`
    """

    words: str

    def __post_init__(self) -> None:
        if not isinstance(self.words, str):
            raise UsageError(f"Text takes one string, not {type(self.words).__name__}.")
        if not self.words.strip():
            raise UsageError("The text is empty. Say what the pictures should show.")

    @classmethod
    def of_label(cls, label: str) -> "Text":
        """Spell a class's name as words.

        >>> Text.of_label("stop_sign")
        Text(words='stop sign')
        """
        return cls(label.replace("_", " ").strip() or label)
