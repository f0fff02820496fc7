"""The list of the images that are left once the faulty ones are dropped."""

import os
from collections.abc import Iterable

import numpy as np

from ..core.names import known_name
from ..descriptors.specs import split_names
from ..store.index import Index
from .findings import ISSUES, Finding, Findings


def write_clean_list(
    findings: Findings, path: str | os.PathLike[str], drop: str | Iterable[str] = ()
) -> list[Finding]:
    """Write the audited images as a Parquet or CSV list, and return the findings of those left out.

    Only the images of `certain` findings are left out, and those of the issues in `drop`. The
    image that a copy is dropped in favour of always stays. No image file is touched.

    Example:
        `write_clean_list(audit(searcher), "clean.parquet", drop="blurry,dark")`
    """
    from ..pipeline.lists import write_list

    issues = _issues(drop)
    chosen = [each for each in findings if each.certain or each.issue in issues]
    originals = {each.original.key for each in chosen if each.original}
    dropped = list({each.key: each for each in chosen if each.key not in originals}.values())
    data = findings.dataset
    kept = np.delete(data.keys, data.rows([each.key for each in dropped]))
    write_list(data.index, kept.astype(str).tolist(), path)
    return dropped


def require_clean_list(
    index: Index, path: str | os.PathLike[str], drop: str | Iterable[str]
) -> None:
    """Refuse at once what `write_clean_list` would refuse only after an audit."""
    from ..pipeline.lists import require_list_path

    _issues(drop)
    require_list_path(index, path)


def _issues(names: str | Iterable[str]) -> set[str]:
    return {known_name("issue", name, ISSUES) for name in split_names(names)}
