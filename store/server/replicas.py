"""Adding replicas to a collection that exists. Qdrant places them only when it creates one."""

import logging
import random
import time
from functools import partial

from qdrant_client import QdrantClient, models

from .nodes import Nodes

log = logging.getLogger("lookalike")

_TRIES = 3
"""Attempts for each new replica, since the node chosen for it may be down."""


def count_replicas(nodes: Nodes, collection: str) -> int:
    """How many replicas a collection's shards have. It works even if their nodes are down."""
    return max(map(len, _replicas(nodes(partial(_placement, collection=collection))).values()))


def add_replicas(nodes: Nodes, collection: str, wanted: int) -> None:
    """Copy a collection's shards to more nodes, and wait for the copies.

    A replica whose node is down counts, since Qdrant restores it when the node is back.
    """
    peers = _peers(nodes) if wanted > 1 else []
    wanted = min(wanted, len(peers))
    if wanted < 2:
        return
    lacking = _under_replicated(nodes(partial(_placement, collection=collection)), wanted)
    if not lacking:
        return
    change = models.CollectionParamsDiff(replication_factor=wanted)
    nodes(lambda client: client.update_collection(collection, collection_params=change))
    for _ in range(_TRIES * wanted * len(lacking)):
        nodes(partial(_start_copy, collection=collection, wanted=wanted, peers=peers))
        while (placement := nodes(partial(_placement, collection=collection))).shard_transfers:
            time.sleep(0.2)
        if not _under_replicated(placement, wanted):
            return
    log.warning(f"{collection} does not have {wanted} replicas yet. Is a node down?")


def _start_copy(client: QdrantClient, collection: str, wanted: int, peers: list[int]) -> None:
    """Start to copy one shard, unless a copy is under way."""
    placement = _placement(client, collection)
    if placement.shard_transfers or not (lacking := _under_replicated(placement, wanted)):
        return
    shard, held = lacking.popitem()
    copy = models.ReplicateShard(
        shard_id=shard,
        from_peer_id=max(held, key=lambda peer: held[peer] == models.ReplicaState.ACTIVE),
        to_peer_id=random.choice([peer for peer in peers if peer not in held]),
        method=models.ShardTransferMethod.STREAM_RECORDS,
    )
    operation = models.ReplicateShardOperation(replicate_shard=copy)
    client.cluster_collection_update(collection, operation)


def _peers(nodes: Nodes) -> list[int]:
    """The ids of a cluster's nodes. A server that is not part of a cluster has none."""
    status = nodes(lambda client: client.http.distributed_api.cluster_status().result)
    return list(map(int, status.peers)) if isinstance(status, models.ClusterStatusOneOf1) else []


def _placement(client: QdrantClient, collection: str) -> models.CollectionClusterInfo:
    placement = client.http.distributed_api.collection_cluster_info(collection).result
    assert placement
    return placement


def _under_replicated(
    placement: models.CollectionClusterInfo, wanted: int
) -> dict[int, dict[int, models.ReplicaState]]:
    return {shard: held for shard, held in _replicas(placement).items() if len(held) < wanted}


def _replicas(placement: models.CollectionClusterInfo) -> dict[int, dict[int, models.ReplicaState]]:
    """For each shard, the peers that hold it and the state of each one's replica."""
    shards: dict[int, dict[int, models.ReplicaState]] = {}
    for local in placement.local_shards:
        shards.setdefault(local.shard_id, {})[placement.peer_id] = local.state
    for remote in placement.remote_shards:
        shards.setdefault(remote.shard_id, {})[remote.peer_id] = remote.state
    return shards
