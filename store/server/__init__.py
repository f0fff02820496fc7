"""A Qdrant server or cluster: requests that fail over, replicas, and the lease."""
