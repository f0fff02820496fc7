"""Finding a model's files, on the hub or in a folder, and pinning their revision."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from ...core.errors import LookalikeError, UsageError

# A colon separates a spec's options, and a Windows path has one.
COLON = "%3A"


def resolve_model(model: str, revision: str) -> tuple[str, str]:
    """Return a name and a commit, or an absolute folder and the hash of its files."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise LookalikeError(
            "Neural descriptors need PyTorch and transformers. Install them by running "
            '`pip install ".[neural]"` in the Lookalike checkout.'
        )
    if not model:
        raise UsageError("Name a model or its folder, as in huggingface:model=microsoft/resnet-50.")
    folder = Path(model.replace(COLON, ":")).expanduser()
    with explaining(model):
        if folder.is_dir():
            digest = _hash_files(folder)
            if revision not in ("", digest):
                raise LookalikeError(
                    f"The model in {folder} has changed since revision {revision}. Restore it, "
                    "or run `lookalike reindex --rebuild`."
                )
            return str(folder.resolve()), digest
        if folder.is_absolute() or model.startswith("."):
            raise LookalikeError(f"There is no model folder {folder}.")
        hub = import_module("huggingface_hub")
        # The cache keeps each file under snapshots/COMMIT, and also answers when offline.
        config = hub.hf_hub_download(model, "config.json", revision=revision or None)
        return model, Path(config).parent.name


def _hash_files(folder: Path) -> str:
    if not (weights := sorted(folder.glob("*.safetensors"))):
        raise LookalikeError(
            f"The folder {folder} has no .safetensors weights. Other formats can run code, and "
            "are not loaded."
        )
    digest = hashlib.sha256()
    for path in [*weights, *sorted(folder.glob("*config.json"))]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:20]


@contextmanager
def explaining(model: str) -> Iterator[None]:
    """Turn any failure to find or load a model into one sentence."""
    try:
        yield
    except LookalikeError:
        raise
    except Exception as error:  # The hub, the loaders and the models share no base class.
        cause = " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__
        raise LookalikeError(f"Cannot use {model} as an image model: {cause}.") from error
