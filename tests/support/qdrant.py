"""A stand-in for a Qdrant server: its REST routes over qdrant-client's local mode, with faults."""

import json
import re
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic_core import to_jsonable_python
from qdrant_client import models
from qdrant_client.local.qdrant_local import QdrantLocal

LARGEST_BODY = 32 << 20
DONE = {"operation_id": 0, "status": "completed"}


class StandIn:
    """`fault(method, path)` may answer a status, "wait_timeout", "hang" or None for a request."""

    def __init__(self, api_key=None):
        self.api_key = api_key
        self.fault = lambda method, path: None
        self.requests = []
        self.created = {}
        self.port = 0
        self._local = QdrantLocal(":memory:")
        self._lock = threading.Lock()
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.stand_in, self._server.connections = self, []
        self._server.handle_error = lambda *_: None  # A client that was killed hangs up.
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        """Drop every connection and stop listening, keeping the data."""
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def answer(self, method, path, body):
        name, route = re.fullmatch(r"/collections/?([^/]*)/?(.*)", path).groups()
        with self._lock:
            if not name:
                return 200, self._local.get_collections()
            if (method, route) == ("DELETE", ""):
                return 200, self._local.delete_collection(name)
            if (method, route) == ("PUT", ""):
                if self._local.collection_exists(name):
                    return 409, f"Collection `{name}` already exists!"
                self.created[name] = request = models.CreateCollection(**body)
                return 200, self._local.create_collection(name, request.vectors)
            if not self._local.collection_exists(name):
                return 404, f"Collection `{name}` doesn't exist!"
            return 200, self._points(name, method, route, body)

    def _points(self, name, method, route, body):
        local = self._local
        match method, route:
            case "GET", "":
                return local.get_collection(name)
            case "PUT", "index":
                return DONE
            case "PUT", "points":
                return local.upsert(name, models.PointsBatch(**body).batch)
            case "POST", "points/delete":
                return local.delete(name, body["points"])
            case "POST", "points/batch":
                return local.batch_update_points(name, models.UpdateOperations(**body).operations)
            case "POST", "points":
                return local.retrieve(name, body["ids"], body["with_payload"], body["with_vector"])
            case "POST", "facet":
                return local.facet(name, body["key"], limit=body["limit"])
            case "POST", "points/count":
                return local.count(name, models.CountRequest(**body).filter)
            case "POST", "points/scroll":
                asked = models.ScrollRequest(**body)
                points, following = local.scroll(
                    name,
                    asked.filter,
                    asked.limit,
                    offset=asked.offset,
                    with_payload=asked.with_payload,
                    with_vectors=asked.with_vector,
                )
                return {"points": points, "next_page_offset": following}
            case "POST", "points/query/batch":
                searches = [models.QueryRequest(**s | {"params": None}) for s in body["searches"]]
                return local.query_batch_points(name, searches)
        raise NotImplementedError(f"{method} {route}")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def serve(self):
        stand_in, path = self.server.stand_in, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        stand_in.requests.append((self.command, path))
        if stand_in.api_key and self.headers.get("api-key") != stand_in.api_key:
            # A proxy might echo the key, and it still must not reach a log.
            return self.reply(401, f"Invalid API key {self.headers.get('api-key')}")
        if len(body) > LARGEST_BODY:
            return self.reply(400, "Payload error: JSON payload is larger than allowed")
        fault = stand_in.fault(self.command, path)
        if fault == "hang":
            self.close_connection = True
            return self.rfile.read(1)
        if fault == "wait_timeout":
            return self.reply(200, DONE | {"status": fault})
        if fault:
            return self.reply(fault, "Try again later")
        return self.reply(*stand_in.answer(self.command, path, json.loads(body or "{}")))

    do_GET = do_PUT = do_POST = do_DELETE = serve

    def reply(self, status, result):
        document = (
            {"result": result, "status": "ok"} if status == 200 else {"status": {"error": result}}
        )
        body = json.dumps(to_jsonable_python(document)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
