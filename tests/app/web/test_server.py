import re
import shutil
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from lookalike.app.web.server import listen
from support.command import finish, run, start


def test_the_command_serves_on_loopback_until_it_is_stopped(tmp_path):
    process = start("serve", "--port", 0, "--store", tmp_path, env={"LOOKALIKE_TOKEN": ""})
    try:
        [url] = re.findall(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())
        assert httpx.get(f"{url}healthz", timeout=60, trust_env=False).json() == {"ok": True}
        process.terminate()
    finally:
        result = finish(process)
    assert result.code == 0
    assert "There is no index" in result.err
    assert "Traceback" not in result.err


def test_a_port_in_use_is_named(store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run("serve", "--port", port, "--store", store)
    assert result.code == 1
    assert f"port {port}: address already in use" in result.err


def test_connections_do_not_hold_small_answers_back():
    with (
        listen("127.0.0.1", 0, None) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as connection,
    ):
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_sixteen_clients_get_no_errors_while_another_process_rebuilds(
    build, serve, album, tmp_path
):
    folder = shutil.copytree(album / "sky", tmp_path / "in/sky").parent
    client = serve(build(folder, tmp_path / "store"))
    shutil.copytree(album / "moss", folder / "moss")
    query = (folder / "sky/0.png").read_bytes()
    indexing = start("reindex", "--rebuild", "--workers", 1, "--store", tmp_path / "store")

    def use(_):
        answers = Counter()
        while not answers or indexing.poll() is None:
            found = client.post("/api/search", files={"image": query}).raise_for_status()
            nearest = found.json()["hits"][0]
            client.get(f"/api/images/{nearest['key']}/thumbnail").raise_for_status()
            client.get("/api/labels").raise_for_status()
            answers[nearest["id"]] += 1
            time.sleep(0.5)
        return answers

    try:
        with ThreadPoolExecutor(16) as pool:
            answers = sum(pool.map(use, range(16)), Counter())
    finally:
        result = finish(indexing)
    assert result.code == 0, result.err
    assert list(answers) == [str(folder / "sky/0.png")]
    assert client.get("/api/index").json()["images"] == 48
