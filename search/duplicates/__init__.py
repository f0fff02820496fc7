"""Groups of copies: suspects from the index, verified on their pixels. Start at `finder.py`."""

from .finder import Request, find_duplicates
from .keep_list import lines_to_keep

__all__ = ["Request", "find_duplicates", "lines_to_keep"]
