"""The embedded store: Qdrant's engine (`qdrant-edge-py`) running in this process.

In this package, a *shard* is an `EdgeShard`: the folder that holds one whole collection. It has
nothing to do with the files of a sharded table, or with the shards of a Qdrant server.

Three more terms recur. The *turn* is the store-wide lock that processes pass between them
(`turns.py`). A *view* is a shard opened read-only, with no lock held (`shards.py`). A closed shard
is *sealed* once the checksums of its files have been recorded (`shard_checksums.py`).
"""
