"""The papers' experiments: one module per paper, one line per paper in `table.py`."""

from .reproduction import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
