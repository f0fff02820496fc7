"""SigLIP 2's tokenizer: byte-pair encoding of characters, with bytes for those it does not know.

The `tokenizers` library parses 34 MB of JSON in every process. Here that is done once, into
sorted arrays that load in milliseconds.
"""

import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np

_SPACE = "▁"
_MERGES_FILE, _TOKENS_FILE = "merges.npy", "tokens.json"


def write_tokenizer(source: Path, folder: Path) -> None:
    """Convert a `tokenizer.json` into the files that `Tokenizer` reads."""
    described = json.loads(source.read_bytes())
    model = described["model"]
    if model["type"] != "BPE" or not model.get("byte_fallback"):
        raise ValueError("its tokenizer is not that of SigLIP 2")
    ids = model["vocab"]
    pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"])
    merges = np.fromiter(
        (
            (_pair_key(ids[left], ids[right]), rank, ids[left + right])
            for rank, (left, right) in enumerate(pairs)
        ),
        np.dtype((np.int64, 3)),
    )
    np.save(folder / _MERGES_FILE, np.ascontiguousarray(merges[merges[:, 0].argsort()].T))
    added = {token["content"]: token["id"] for token in described["added_tokens"]}
    tokens = {
        "characters": {piece: number for piece, number in ids.items() if len(piece) == 1},
        # The vocabulary spells a few bytes, such as a tab, only as characters.
        "bytes": [ids.get(f"<0x{byte:02X}>", ids["<unk>"]) for byte in range(256)],
        "added": added,
        "end": added["<eos>"],
        "padding": added["<pad>"],
    }
    (folder / _TOKENS_FILE).write_text(json.dumps(tokens))


class Tokenizer:
    """Turns text into the numbers of its tokens."""

    def __init__(self, folder: Path) -> None:
        self._keys, self._ranks, self._merged = np.load(folder / _MERGES_FILE, mmap_mode="r")
        tokens = json.loads((folder / _TOKENS_FILE).read_text())
        self._characters, self._bytes = tokens["characters"], tokens["bytes"]
        self._added: dict[str, int] = tokens["added"]
        self._end: int = tokens["end"]
        self.padding: int = tokens["padding"]
        longest_first = sorted(self._added, key=len, reverse=True)
        self._added_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first))})")

    def encode(self, text: str) -> list[int]:
        """Return a text's tokens and then the end token. The time is quadratic in its length."""
        tokens = []
        for part in self._added_pattern.split(text):
            tokens += [self._added[part]] if part in self._added else self._merge(self._split(part))
        return [*tokens, self._end]

    def _split(self, text: str) -> list[int]:
        tokens = []
        for character in text.replace(" ", _SPACE):
            if character in self._characters:
                tokens.append(self._characters[character])
            else:
                tokens += [self._bytes[byte] for byte in character.encode()]
        return tokens

    def _merge(self, tokens: list[int]) -> list[int]:
        """Join the neighbours whose merge ranks first, the leftmost of equals, until none can."""
        while len(tokens) > 1:
            keys = np.array([_pair_key(*pair) for pair in pairwise(tokens)])
            places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
            (known,) = np.nonzero(self._keys[places] == keys)
            if not len(known):
                break
            first = known[self._ranks[places[known]].argmin()]
            tokens[first : first + 2] = [int(self._merged[places[first]])]
        return tokens


def _pair_key(left: int, right: int) -> int:
    return left << 32 | right
