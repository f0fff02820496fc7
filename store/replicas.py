"""Adding replicas to a collection that exists. Qdrant places them only when it creates one."""

import logging
import random
import time
from functools import partial

from qdrant_client import QdrantClient, models

from .nodes import Nodes

log = logging.getLogger("lookalike")

_PATIENCE = 60.0


def add_replicas(nodes: Nodes, collection: str, wanted: int) -> None:
    """Copy a collection's shards to more nodes, and wait for the copies.

    A replica whose node is down counts, since Qdrant restores it when the node is back.
    """
    if wanted < 2:
        return
    status = nodes(lambda client: client.http.distributed_api.cluster_status().result)
    peers = list(map(int, status.peers)) if isinstance(status, models.ClusterStatusOneOf1) else []
    wanted = min(wanted, len(peers))
    if wanted < 2 or not _short_shards(nodes(partial(_placement, collection=collection)), wanted):
        return
    change = models.CollectionParamsDiff(replication_factor=wanted)
    nodes(lambda client: client.update_collection(collection, collection_params=change))
    deadline = time.monotonic() + _PATIENCE
    while not nodes(partial(_next_copy, collection=collection, wanted=wanted, peers=peers)):
        if time.monotonic() > deadline:
            log.warning(f"{collection} does not have {wanted} replicas yet. Is a node down?")
            return
        time.sleep(0.2)


def _next_copy(client: QdrantClient, collection: str, wanted: int, peers: list[int]) -> bool:
    """Start one copy, unless one is under way. Return whether all of them are done."""
    placement = _placement(client, collection)
    if placement.shard_transfers:
        return False
    for shard, replicas in _short_shards(placement, wanted).items():
        copy = models.ReplicateShard(
            shard_id=shard,
            from_peer_id=max(replicas, key=lambda peer: replicas[peer] == "Active"),
            to_peer_id=random.choice([peer for peer in peers if peer not in replicas]),
            method=models.ShardTransferMethod.STREAM_RECORDS,
        )
        operation = models.ReplicateShardOperation(replicate_shard=copy)
        client.cluster_collection_update(collection, operation)
        return False
    return True


def _placement(client: QdrantClient, collection: str) -> models.CollectionClusterInfo:
    placement = client.http.distributed_api.collection_cluster_info(collection).result
    assert placement
    return placement


def _short_shards(
    placement: models.CollectionClusterInfo, wanted: int
) -> dict[int, dict[int, models.ReplicaState]]:
    """The shards that have too few replicas, with the state of each peer's."""
    shards: dict[int, dict[int, models.ReplicaState]] = {}
    for local in placement.local_shards:
        shards.setdefault(local.shard_id, {})[placement.peer_id] = local.state
    for remote in placement.remote_shards:
        shards.setdefault(remote.shard_id, {})[remote.peer_id] = remote.state
    return {shard: replicas for shard, replicas in shards.items() if len(replicas) < wanted}
