"""Finding a model's files, on the hub or in a folder, and pinning their revision."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...core.errors import LookalikeError, UsageError
from ...core.progress import Progress
from .cache import file_digest

# A colon separates a spec's options, and a Windows path has one.
COLON = "%3A"

_EXTRAS = {
    "meaning": ("onnxruntime", "onnx", "huggingface_hub"),
    "neural": ("torch", "transformers"),
}
_WEIGHTS, _WEIGHTS_INDEX = "model.safetensors", "model.safetensors.index.json"
_ONLY_SAFETENSORS = "has no .safetensors weights. Other formats can run code, and are not loaded."
_COMMIT = re.compile("[0-9a-f]{40}")


def has_extra(extra: str) -> bool:
    """Whether the packages of the extra `meaning` or `neural` are installed."""
    return all(map(find_spec, _EXTRAS[extra]))


def require_extra(extra: str, descriptor: str) -> None:
    """Refuse to go on without an extra, and say how to install it."""
    if not has_extra(extra):
        raise LookalikeError(
            f"The descriptor {descriptor} needs the extra `{extra}`. Install it by running "
            f'`pip install ".[{extra}]"` in the Lookalike checkout.'
        )


@dataclass(frozen=True)
class ModelFiles:
    """One revision of a model. A hub model's files are downloaded when first asked for."""

    source: str
    """A name on the hub, or an absolute folder."""
    revision: str
    """A commit, or the hash of a folder's files."""

    def path(self, name: str, progress: Progress | None = None) -> Path:
        """Return the path of a file that the model has to have."""
        if found := self._at_hand(name) or self._downloaded(name, progress):
            return found
        raise LookalikeError(f"The model {self.source} has no {name}.")

    def settings(self, name: str) -> dict[str, Any]:
        """Read one of its JSON files."""
        return json.loads(self.path(name, Progress(False)).read_bytes())

    def processor(self) -> dict[str, Any]:
        """Read the settings of its image processor, from whichever file holds them."""
        if not self._at_hand("preprocessor_config.json") and self._at_hand("processor_config.json"):
            return self.settings("processor_config.json")["image_processor"]
        return self.settings("preprocessor_config.json")

    def weights(self, progress: Progress | None = None) -> list[Path]:
        """Return its safetensors files."""
        found = (
            self._at_hand(_WEIGHTS)
            or self._at_hand(_WEIGHTS_INDEX)
            or self._downloaded(_WEIGHTS, progress)
            or self._downloaded(_WEIGHTS_INDEX, progress)
        )
        if not found:
            raise LookalikeError(f"The model {self.source} {_ONLY_SAFETENSORS}")
        if found.name == _WEIGHTS:
            return [found]
        shards = sorted(set(self.settings(_WEIGHTS_INDEX)["weight_map"].values()))
        return [self.path(Path(shard).name, progress) for shard in shards]

    def _at_hand(self, name: str) -> Path | None:
        if (folder := Path(self.source)).is_absolute():
            return folder / name if (folder / name).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        found = try_to_load_from_cache(self.source, name, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def _downloaded(self, name: str, progress: Progress | None) -> Path | None:
        if Path(self.source).is_absolute():
            return None
        with ExitStack() as stack:
            shown = progress or stack.enter_context(Progress(None))
            return _download(self.source, name, self.revision, shown)


def resolve_model(model: str, revision: str, also_hashed: Sequence[str] = ()) -> ModelFiles:
    """Pin a name to a commit, or a folder to a hash of its weights, settings and `also_hashed`."""
    if not model:
        raise UsageError("Name a model or its folder, as in huggingface:model=microsoft/resnet-50.")
    folder = local_path(model)
    with explaining(model):
        if folder.is_dir():
            if not (weights := sorted(folder.glob("*.safetensors"))):
                raise LookalikeError(f"The folder {folder} {_ONLY_SAFETENSORS}")
            others = [folder / name for name in also_hashed if (folder / name).exists()]
            hashed = [*weights, *sorted(folder.glob("*config.json")), *others]
            return ModelFiles(str(folder.resolve()), hash_files(folder, hashed, revision))
        if folder.is_absolute() or model.startswith("."):
            raise LookalikeError(f"There is no model folder {folder}.")
        if _COMMIT.fullmatch(revision):
            config = ModelFiles(model, revision).path("config.json", Progress(False))
        elif not (config := _download(model, "config.json", revision, Progress(False))):
            raise LookalikeError(f"The model {model} has no config.json.")
        # The cache keeps each file under snapshots/COMMIT, and also answers when offline.
        return ModelFiles(model, config.parent.name)


def local_path(model: str) -> Path:
    """Return the file or folder that the option `model` would name."""
    return Path(model.replace(COLON, ":")).expanduser()


def hash_files(model: Path, paths: Sequence[Path], expected: str) -> str:
    """Return the revision of a model on disk, which has to be the `expected` one if any is."""
    digest = hashlib.sha256(b"".join(map(file_digest, paths))).hexdigest()[:20]
    if expected not in ("", digest):
        raise LookalikeError(
            f"The model in {model} has changed since revision {expected}. Restore it, "
            "or run `lookalike reindex --rebuild`."
        )
    return digest


@contextmanager
def explaining(model: str) -> Iterator[None]:
    """Turn any failure to find or load a model into one sentence."""
    try:
        yield
    except (LookalikeError, MemoryError):
        raise
    except Exception as error:  # The hub, the loaders and the models share no base class.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else _cause(error)
        raise LookalikeError(f"Cannot use {model} as an image model: {cause}.") from error


def _download(model: str, name: str, revision: str, progress: Progress) -> Path | None:
    """Return a file from the hub or its cache, or None if the model has no such file."""
    import huggingface_hub as hub
    from huggingface_hub import errors

    bar, at = _bar_on(progress, f"Downloading {Path(model).name} (MB)"), revision or None
    try:
        if not hub.try_to_load_from_cache(model, name, revision=at):
            # With no network this fails at once, where a download would retry for half a minute.
            with suppress(errors.HfHubHTTPError):
                hub.get_hf_file_metadata(hub.hf_hub_url(model, name, revision=at))
        return Path(hub.hf_hub_download(model, name, revision=at, tqdm_class=bar))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # A broken transfer raises the errors of whichever client made it.
        refusal = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        status = refusal.response.status_code if isinstance(refusal, errors.HfHubHTTPError) else 0
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            which = f" at revision {revision}" if revision else ""
            raise LookalikeError(
                f"There is no folder {model}, and the Hugging Face hub offers no such model"
                f"{which}. Check the name. A private or gated model needs HF_TOKEN."
            ) from error
        raise LookalikeError(
            f"Cannot download {name} of {model} from the Hugging Face hub: {_cause(error)}. "
            "A model needs the network once, and room in HF_HOME. Otherwise copy its files here, "
            "and give their folder as :model=FOLDER."
        ) from error


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__


def _bar_on(progress: Progress, description: str) -> Any:
    """Return a class of the kind that the hub's client reports to, which moves our own bar."""
    from tqdm import tqdm

    shown = 0

    class Bar(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            nonlocal shown
            super().__init__(total=total, initial=initial, disable=True)
            progress.stage(description, total and total // 10**6)
            shown = 0

        def update(self, n: float | None = 1) -> None:
            nonlocal shown
            self.n += int(n or 0)
            # A download may have two bars, for bytes received and written. The further one counts.
            if (megabytes := self.n // 10**6) > shown:
                progress.advance(megabytes - shown)
                shown = megabytes

    return Bar
