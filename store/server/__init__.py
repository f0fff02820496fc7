"""A store on a Qdrant server or cluster: failover between nodes, replicas and the writer's lease.

In this package, a *shard* is one of the partitions into which Qdrant divides a collection.
"""
