"""Making sure, before any work, that a cluster's workers can do it."""

import asyncio
import os
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING

from ..core.errors import LookalikeError, ReadError
from ..core.files import read_many
from .cluster import ClusterError
from .extraction import Job, worker_store

if TYPE_CHECKING:
    from distributed import Client


def check_versions(client: "Client") -> None:
    """Refuse workers that have another Lookalike, or none."""

    # Nested, so that it is sent whole and runs on a worker that cannot import this module.
    def installed() -> str:
        from importlib.metadata import distributions

        return next((found.version for found in distributions(name="lookalike")), "none")

    ours = version("lookalike")
    for worker, theirs in client.run(installed).items():  # pyright: ignore
        if theirs != ours:
            has = "does not have Lookalike" if theirs == "none" else f"has Lookalike {theirs}"
            raise ClusterError(
                f"The worker {worker} {has}. Install version {ours} on every worker."
            )


def check_access(client: "Client", job: Job, examples: Sequence[str]) -> None:
    """Refuse workers that lack a descriptor, or cannot see the store or an image that we can."""
    answers = client.run(_problems, job, examples)
    for worker, (problem, unreadable) in answers.items():  # pyright: ignore
        if problem:
            raise ClusterError(f"The worker {worker} cannot do this work. {problem}")
        for uri in unreadable.keys() - _unreadable(job, list(unreadable)).keys():
            raise ClusterError(
                f"The worker {worker} cannot read {uri}: {unreadable[uri]}. Workers need the "
                "files at the same path, or the same credentials for an object store."
            )


async def _problems(job: Job, examples: Sequence[str]) -> tuple[str | None, dict[str, str]]:
    # `Client.run` calls it on the worker's event loop, which must go on answering the scheduler.
    return await asyncio.to_thread(lambda: (_job_problem(job), _unreadable(job, examples)))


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
