"""What is wrong with a collection. `auditing.py` runs the checks, each of which is one file."""

from .auditing import audit
from .clean import require_clean_list, write_clean_list
from .findings import ISSUES, Finding, Findings, LabelCount
from .report import write_report

__all__ = [
    "ISSUES",
    "Finding",
    "Findings",
    "LabelCount",
    "audit",
    "require_clean_list",
    "write_clean_list",
    "write_report",
]
