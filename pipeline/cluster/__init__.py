"""Dask: getting a cluster, feeding its workers, and finding out why one has died."""

from .connection import Cluster, ClusterError
from .workers import Workers

__all__ = ["Cluster", "ClusterError", "Workers"]
