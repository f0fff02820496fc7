"""Downloading models from a stand-in for the hub, and caching what is converted."""

import errno
import hashlib
import os
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import close_session, constants

from lookalike.core.errors import LookalikeError
from lookalike.core.progress import Progress
from lookalike.descriptors import describe, parse_descriptor
from lookalike.descriptors.neural import cache
from lookalike.descriptors.neural.cache import cached, file_digest
from lookalike.descriptors.neural.pretrained import unload_networks
from support.command import run
from support.networks import tiny_meaning
from support.pictures import labelled_folder
from support.stock_vectors import PICTURES, RECORD, TEXTS

FIRST, SECOND = "1" * 40, "2" * 40
SPEC = "meaning:model=maker/tiny"


class Hub(ThreadingHTTPServer):
    """Serves the folders of `commits` as the model maker/tiny, the last one as its main branch."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.commits, self.asked = {}, []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        model, _, place = self.path.partition("/resolve/")
        revision, _, name = place.partition("/")
        commit = list(self.server.commits)[-1] if revision == "main" else revision
        if model != "/maker/tiny":
            return self.reply(404, {"X-Error-Code": "RepoNotFound"})
        if commit not in self.server.commits:
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        if not (path := self.server.commits[commit] / name).exists():
            return self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        content = path.read_bytes()
        tag = hashlib.sha256(content).hexdigest()
        return self.reply(200, {"X-Repo-Commit": commit, "ETag": f'"{tag}"'}, content)

    do_GET = do_HEAD

    def reply(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def converted(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_CACHE_DIR", str(tmp_path / "converted"))
    unload_networks()
    return tmp_path / "converted" / "networks"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = Hub()
    server.commits[FIRST] = tiny_meaning(tmp_path / "first")
    address = f"http://127.0.0.1:{server.server_port}"
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    yield server
    server.stop()
    close_session()


def test_an_index_keeps_to_its_commit_and_needs_no_network_again(hub, tmp_path):
    photos, store = labelled_folder(tmp_path / "photos", per_class=1), tmp_path / "store"
    assert run("index", photos, "--descriptors", SPEC, "--store", store, "--dry-run").code == 0
    assert not [path for path in hub.asked if "safetensors" in path]
    assert run("index", photos, "--descriptors", SPEC, "--store", store).code == 0
    (info,) = run("info", "--store", store, "--json").json["descriptors"].values()
    assert info["pinned"] == f"{SPEC}:revision={FIRST}"

    hub.commits[SECOND] = tiny_meaning(tmp_path / "second", seed=1)
    hub.asked.clear()
    unload_networks()
    expected = np.load(RECORD)["texts"]
    pinned = parse_descriptor(info["pinned"])
    np.testing.assert_allclose(pinned.describe_texts(TEXTS), expected, atol=2e-5)
    assert run("search", photos / "sky/0.png", "--store", store).code == 0
    assert not hub.asked

    latest = parse_descriptor(SPEC).describe_texts(TEXTS)
    assert not np.allclose(latest, expected, atol=0.1)
    hub.stop()
    unload_networks()
    np.testing.assert_array_equal(parse_descriptor(SPEC).describe_texts(TEXTS), latest)


def test_a_model_can_be_fetched_ahead_of_its_use(hub, converted, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", SPEC])
    runpy.run_module("lookalike.descriptors.neural", run_name="__main__")
    assert capsys.readouterr().out == f"{SPEC}:revision={FIRST}\n"
    entries = set(converted.iterdir())
    hub.stop()
    unload_networks()
    assert (
        describe(PICTURES[0], SPEC).shape == parse_descriptor(SPEC).describe_texts(["a"])[0].shape
    )
    assert set(converted.iterdir()) == entries


def test_a_download_moves_the_progress_bar(hub):
    with (hub.commits[FIRST] / "tokenizer.json").open("a") as file:
        file.write(" " * 3 * 10**6)
    stages = []

    class Recorded(Progress):
        def stage(self, description, total=None):
            stages.append([description, total, 0])

        def advance(self, images):
            stages[-1][2] += images

    parse_descriptor(SPEC).preload(Recorded(False))
    assert ["Downloading tiny (MB)", 3, 3] in stages


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            "meaning:model=maker/absent",
            "no folder maker/absent, and the .* hub offers no such model",
        ),
        ("dinov2:model=not a/valid/name", "no such model"),
        (f"{SPEC}:revision=v9", "no such model at revision v9"),
        (SPEC, r"has no \.safetensors weights"),
    ],
)
def test_what_the_hub_lacks_is_named(hub, spec, message):
    (hub.commits[FIRST] / "model.safetensors").unlink()
    with pytest.raises(LookalikeError, match=message):
        parse_descriptor(spec).preload(Progress(False))


def test_without_a_network_a_run_says_so_at_once_and_makes_no_index(hub, photos, tmp_path, caplog):
    hub.stop()
    result = run("index", photos, "--descriptors", SPEC, "--store", tmp_path / "store")
    assert result.code == 1 and result.err.count("\n") == 1 and "Retrying" not in caplog.text
    assert "Cannot download config.json of maker/tiny" in result.err and "network" in result.err
    assert run("info", "--store", tmp_path / "store").code == 1


def test_of_many_processes_and_threads_one_converts_and_all_see_the_whole(tmp_path):
    program = """if True:
        import sys, time
        from concurrent.futures import ThreadPoolExecutor
        from lookalike.descriptors.neural.cache import cached

        def write(folder):
            print("wrote", flush=True)
            for part in "ab":
                time.sleep(0.1)
                (folder / part).write_text(part)

        print(flush=True), input()
        for folder in ThreadPoolExecutor(3).map(cached, ["model"] * 3, [1] * 3, [write] * 3):
            print((folder / "a").read_text() + (folder / "b").read_text())
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", program], **pipes) for _ in range(2)]
    for worker in workers:
        worker.stdout.readline()
    with ThreadPoolExecutor() as pool:
        said = "".join(pool.map(lambda worker: worker.communicate("\n", 120)[0], workers))
    assert sorted(said.split()) == ["ab"] * 6 + ["wrote"]


def write_abc(folder):
    (folder / "file").write_text("abc")


def test_what_a_killed_writer_left_or_what_has_lost_bytes_is_written_again():
    folder = cached("model", 1, write_abc)
    folder.rename(folder.with_suffix(".draft"))
    assert cached("model", 1, write_abc) == folder and not folder.with_suffix(".draft").exists()
    (folder / "file").write_text("a")
    assert (cached("model", 1, write_abc) / "file").read_text() == "abc"
    assert cached("model", 1, pytest.fail) == folder != cached("model", 2, write_abc)


def test_a_full_disk_is_named_and_leaves_nothing(converted):
    def fill(folder):
        write_abc(folder)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(LookalikeError, match=r"No space left.*LOOKALIKE_CACHE_DIR"):
        cached("model", 1, fill)
    assert [path.suffix for path in converted.iterdir()] == [".lock"]


def test_a_cache_that_cannot_be_written_costs_only_a_warning(converted, caplog):
    converted.parent.write_text("a file is in the way")
    folder = cached("model", 1, write_abc)
    assert (folder / "file").read_text() == "abc" and cached("model", 1, pytest.fail) == folder
    assert caplog.text.count("LOOKALIKE_CACHE_DIR") == 1


def test_large_weights_are_hashed_again_only_when_they_change(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SETTLED_NANOSECONDS", -(10**9))
    path, hashed, original = tmp_path / "weights", [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: hashed.append(1) or original(*a))
    for content in (bytes(1 << 24), b"\1" * (1 << 24)):
        path.write_bytes(content)
        assert file_digest(path) == file_digest(path) == hashlib.sha256(content).digest()
    assert len(hashed) == 2
