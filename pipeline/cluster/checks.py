"""Making sure that a worker of a shared cluster can do the work, before it does any.

The checks are part of each worker's first task, so a worker that joins late meets them too.
"""

import os
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from ...core.errors import LookalikeError, ReadError
from ...core.reading.files import read_many
from ..execution.extraction import Job, worker_store
from .connection import ClusterError


@dataclass(frozen=True)
class Unfit:
    """A worker's reply when it fails the checks, in place of the task's result."""

    worker: str
    problem: str | None
    unreadable: dict[str, str]
    """The example URIs that it could not read, each with the cause."""


def with_version_check(perform: Callable[..., bytes]) -> Callable[..., bytes]:
    """Wrap a task, so that a worker with another Lookalike, or none, answers with a message."""
    ours, pickled = version("lookalike"), pickle.dumps(perform)

    # A nested function is pickled by value, so it runs even on a worker without Lookalike.
    def checked(*arguments: object) -> bytes:
        from importlib.metadata import distributions

        from distributed import get_worker

        theirs = next((found.version for found in distributions(name="lookalike")), None)
        if theirs == ours:
            return pickle.loads(pickled)(*arguments)
        has = f"has Lookalike {theirs}" if theirs else "does not have Lookalike"
        return pickle.dumps(
            f"The worker {get_worker().address} {has}. Install version {ours} on every worker."
        )

    return checked


def check_worker(job: Job, examples: Sequence[str]) -> Unfit | None:
    """On a worker: find a missing descriptor, or a store or an image that it cannot see."""
    from distributed import get_worker

    problem, unreadable = _job_problem(job), _unreadable(job, examples)
    return Unfit(get_worker().address, problem, unreadable) if problem or unreadable else None


def refuse(reply: Unfit | str, job: Job) -> set[str]:
    """On the client: raise the error that a worker's refusal stands for.

    If the worker only failed to read examples that the client cannot read either, it is not at
    fault, and those examples are returned instead.
    """
    if isinstance(reply, str):
        raise ClusterError(reply)
    if reply.problem:
        raise ClusterError(f"The worker {reply.worker} cannot do this work. {reply.problem}")
    for uri in reply.unreadable.keys() - _unreadable(job, list(reply.unreadable)).keys():
        raise ClusterError(
            f"The worker {reply.worker} cannot read {uri}: {reply.unreadable[uri]}. Workers need "
            "the files at the same path, or the same credentials for an object store."
        )
    return set(reply.unreadable)


def _job_problem(job: Job) -> str | None:
    try:
        for encoding in job.encodings:
            encoding.descriptor  # noqa: B018  It refuses another version.
        if job.push_to:
            there = worker_store(job.push_to, os.environ.get("QDRANT_API_KEY")).collections()
            if any(encoding.info.name not in there for encoding in job.encodings):
                return f"It reaches another Qdrant server at {job.push_to} than the client does."
    except LookalikeError as error:
        return str(error)
    return None


def _unreadable(job: Job, uris: Sequence[str]) -> dict[str, str]:
    contents = zip(uris, read_many(uris, job.deadline), strict=True)
    return {uri: str(content) for uri, content in contents if isinstance(content, ReadError)}
