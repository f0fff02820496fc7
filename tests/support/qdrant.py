"""A stand-in for a Qdrant server or cluster: its REST routes over qdrant-client's local mode.

It adds what local mode leaves out: keys, replicas, payload indexes, strict mode and faults. Where
the supported releases differ, it behaves as the oldest, 1.16.
"""

import json
import re
import socket
import threading
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

from pydantic_core import to_jsonable_python
from qdrant_client import models
from qdrant_client.local.qdrant_local import QdrantLocal

from . import qdrant_filters
from .qdrant_filters import Refusal

LARGEST_BODY = 32 << 20
DONE = {"operation_id": 0, "status": "completed"}
CLOUD_STRICT_MODE = {
    "enabled": True,
    "unindexed_filtering_retrieve": False,
    "unindexed_filtering_update": False,
    "max_payload_index_count": 100,
}
_READING_POSTS = {"points", "facet", "points/count", "points/scroll", "points/query/batch"}
_COLLECTION_PATH = re.compile(r"/collections/([^/]+)/?(.*)")


@dataclass
class _Data:
    """What the nodes of a cluster agree on. The dictionaries but `aliases` are by collection."""

    local: QdrantLocal = field(default_factory=lambda: QdrantLocal(":memory:"))
    aliases: dict = field(default_factory=dict)
    created: dict = field(default_factory=dict)
    indexes: dict = field(default_factory=dict)
    strict_modes: dict = field(default_factory=dict)
    replication_factors: dict = field(default_factory=dict)
    vectors_in_graphs: dict = field(default_factory=dict)
    """As a test sets it. Nothing here builds a graph."""
    shards: dict = field(default_factory=dict)
    """For each shard, the numbers of the nodes that hold it."""


class StandIn:
    """One node. `fault(method, path)` may answer a status, "wait_timeout", "hang" or None.

    In the paths that `fault` and `requests` see, an alias is replaced by its collection.
    """

    def __init__(self, api_key=None, joining=None, tls=None):
        self.api_key, self.read_only_key = api_key, None
        self.strict_mode = None
        self.default_replicas = 1
        self.fault = lambda method, path: None
        self.requests = []
        self.timeouts = {}
        """The `timeout` parameter of the last request with each method and path."""
        self.searches = []
        self.port = 0
        self.nodes = joining.nodes if joining else []
        self.data = joining.data if joining else _Data()
        self.created = self.data.created
        self._stale_data = None
        self._lock = joining._lock if joining else threading.Lock()
        self._tls = tls
        self.nodes.append(self)
        self.start()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self._server.stand_in, self._server.connections = self, []
        self._server.handle_error = lambda *_: None  # A client that was killed hangs up.
        self.port = self._server.server_port
        self.running = True
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        """Drop every connection and stop listening, keeping the data."""
        self.running = False
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def fall_behind(self):
        """Answer reads from the data as it is now, until asked for a decision of the cluster."""
        with self._lock:
            self._stale_data = deepcopy(self.data)

    def resolved(self, path):
        match = _COLLECTION_PATH.fullmatch(path)
        name = match and self.data.aliases.get(match[1])
        return path.replace(match[1], name, 1) if name else path

    def answer(self, method, path, body, query=()):
        with self._lock:
            try:
                return 200, self._route(method, path, body, query)
            except Refusal as refusal:
                return refusal.args

    def _route(self, method, path, body, query):
        data = self._stale_data if self._stale_data and _reads(method, path) else self.data
        match method, path:
            case "GET", "/readyz":
                if self._stale_data:
                    raise Refusal(503, "some shards are not ready")
                return True
            case "GET", "/cluster":
                return self._cluster_status()
            case "GET", "/collections":
                return data.local.get_collections()
            case "GET", "/aliases":
                pairs = data.aliases.items()
                return {"aliases": [{"alias_name": a, "collection_name": c} for a, c in pairs]}
            case "POST", "/collections/aliases":
                self._stale_data = None
                return self._change_aliases(body["actions"])
        name, route = _COLLECTION_PATH.fullmatch(path).groups()
        if (method, route) == ("PUT", ""):
            return self._create(name, models.CreateCollection(**body))
        if (method, route) == ("DELETE", ""):
            data.aliases = {a: c for a, c in data.aliases.items() if c != name}
            return data.local.delete_collection(name)
        name = (self._stale_data or data).aliases.get(name, name)
        _require_collection(data, name)
        if (method, route) == ("GET", "cluster"):
            return self._placement(data.shards[name])
        if not all(any(self.nodes[n].running for n in shard) for shard in data.shards[name]):
            raise Refusal(500, "Service internal error: 1 of 1 read operations failed")
        if _reads(method, path):
            return self._read(data, name, method, route, body)
        if route.startswith(("points", "index")) and "timeout" in query:
            raise Refusal(400, "Deserialize error in query parameters: expected struct Duration")
        return self._write(name, method, route, body)

    def _cluster_status(self):
        if len(self.nodes) == 1:
            return {"status": "disabled"}
        return {
            "status": "enabled",
            "peer_id": self.nodes.index(self),
            "peers": {str(number): {"uri": node.url} for number, node in enumerate(self.nodes)},
            "raft_info": {"term": 1, "commit": 1, "pending_operations": 0, "is_voter": True},
            "consensus_thread_status": {"consensus_thread_status": "stopped"},
            "message_send_failures": {},
        }

    def _change_aliases(self, actions):
        for action in actions:
            if new := action.get("create_alias"):
                _require_collection(self.data, new["collection_name"])
                self.data.aliases[new["alias_name"]] = new["collection_name"]
            else:
                self.data.aliases.pop(action["delete_alias"]["alias_name"], None)
        return True

    def _create(self, name, request):
        data, nodes = self.data, len(self.nodes)
        if data.local.collection_exists(name):
            raise Refusal(409, f"Collection `{name}` already exists!")
        replicas = request.replication_factor or self.default_replicas
        data.created[name], data.indexes[name] = request, {}
        data.strict_modes[name], data.replication_factors[name] = self.strict_mode, replicas
        data.shards[name] = [
            {(shard + replica) % nodes for replica in range(replicas)}
            for shard in range(request.shard_number or nodes)
        ]
        return data.local.create_collection(
            name, request.vectors, sparse_vectors_config=request.sparse_vectors
        )

    def _write(self, name, method, route, body):
        data = self.data
        local, indexes = data.local, data.indexes[name]
        match method, route.split("/", 1):
            case "PATCH", [""]:
                data.replication_factors[name] = body["params"]["replication_factor"]
                return True
            case "POST", ["cluster"]:
                copy = body["replicate_shard"]
                holders = data.shards[name][copy["shard_id"]]
                if copy["from_peer_id"] not in holders or copy["to_peer_id"] in holders:
                    raise Refusal(400, "Bad request: the shard cannot be copied there")
                holders.add(copy["to_peer_id"])
                return True
            case "PUT", ["index"]:
                limit = (data.strict_modes[name] or {}).get("max_payload_index_count")
                if limit is not None and len(indexes) >= limit:
                    raise Refusal(400, "Collection already has the maximum number of indices")
                indexes[body["field_name"]] = body["field_schema"]
                return DONE
            case "DELETE", ["index", key]:
                indexes.pop(key, None)
                return DONE
            case "PUT", ["points"]:
                return local.upsert(name, models.PointsBatch(**body).batch)
            case "POST", ["points", "delete"]:
                return local.delete(name, body["points"])
            case "POST", ["points", "batch"]:
                try:
                    operations = models.UpdateOperations(**body).operations
                    return local.batch_update_points(name, operations)
                except KeyError as error:
                    raise Refusal(404, f"Not found: No point with id {error} found") from None
        raise NotImplementedError(f"{method} {route}")

    def _read(self, data, name, method, route, body):
        local, indexes = data.local, data.indexes[name]
        strict_mode = data.strict_modes[name] or {}

        def as_served(request):
            where = qdrant_filters.as_served(request.get("filter"), name, data)
            return request | {"filter": where}

        match method, route:
            case "GET", "":
                info = to_jsonable_python(local.get_collection(name))
                info["indexed_vectors_count"] = data.vectors_in_graphs.get(name, 0)
                info["config"]["strict_mode_config"] = strict_mode or None
                info["config"]["params"]["replication_factor"] = data.replication_factors[name]
                schemas = {key: {"data_type": kind, "points": 0} for key, kind in indexes.items()}
                return info | {"payload_schema": schemas}
            case "POST", "points":
                return local.retrieve(name, body["ids"], body["with_payload"], body["with_vector"])
            case "POST", "facet":
                if indexes.get(body["key"]) not in ("keyword", "integer", "bool"):
                    raise Refusal(400, f"No appropriate index for faceting: `{body['key']}`")
                return local.facet(name, body["key"], limit=body["limit"])
            case "POST", "points/count":
                asked = models.CountRequest(**as_served(body))
                if not asked.exact and qdrant_filters.unindexed(body.get("filter"), indexes):
                    return {"count": local.count(name).count // 2}  # All that it can guess.
                return local.count(name, asked.filter)
            case "POST", "points/scroll":
                asked = models.ScrollRequest(**as_served(body))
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
                searches = [models.QueryRequest(**as_served(each)) for each in body["searches"]]
                for search in searches:
                    _check_search(search, strict_mode)
                self.searches += searches
                # Local mode is always exact, and warns of parameters.
                plain = [search.model_copy(update={"params": None}) for search in searches]
                return local.query_batch_points(name, plain)
        raise NotImplementedError(f"{method} {route}")

    def _placement(self, shards):
        this = self.nodes.index(self)
        replicas = [
            {"shard_id": shard, "peer_id": node, "state": "Active"}
            for shard, holders in enumerate(shards)
            for node in holders
        ]
        return {
            "peer_id": this,
            "shard_count": len(shards),
            "local_shards": [r | {"points_count": 0} for r in replicas if r["peer_id"] == this],
            "remote_shards": [r for r in replicas if r["peer_id"] != this],
            "shard_transfers": [],
        }


def _reads(method, path):
    match = _COLLECTION_PATH.fullmatch(path)
    return method == "GET" or (method == "POST" and match[2] in _READING_POSTS)


def _require_collection(data, name):
    if not data.local.collection_exists(name):
        raise Refusal(404, f"Not found: Collection `{name}` doesn't exist!")


def _check_search(search, strict_mode):
    params = search.params or models.SearchParams()
    if search.limit < 1 or params.hnsw_ef == 0:
        raise Refusal(422, "Validation error in JSON body: must be 1 or larger")
    if params.exact and strict_mode.get("search_allow_exact") is False:
        raise Refusal(400, "Bad request: Exact search disabled!")
    if (params.hnsw_ef or 0) > strict_mode.get("search_max_hnsw_ef", float("inf")):
        raise Refusal(400, 'Bad request: Limit exceeded for "hnsw_ef"')


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.connections.append(self.connection)

    def serve(self):
        stand_in, (path, _, query) = self.server.stand_in, self.path.partition("?")
        path, query = unquote(path), dict(parse_qsl(query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = self.command, stand_in.resolved(path)
        stand_in.requests.append(request)
        stand_in.timeouts[request] = query.get("timeout")
        key = self.headers.get("api-key")
        if key and key == stand_in.read_only_key:
            if not _reads(*request):
                return self.reply(403, "Forbidden: Global manage access is required")
        elif stand_in.api_key and key != stand_in.api_key:
            # A proxy might echo the key, and it still must not reach a log.
            return self.reply(401, f"Invalid API key {key}")
        if len(body) > LARGEST_BODY:
            return self.reply(400, "Payload error: JSON payload is larger than allowed")
        fault = stand_in.fault(*request)
        if fault == "hang":
            self.close_connection = True
            return self.rfile.read(1)
        if fault == "wait_timeout":
            return self.reply(200, DONE | {"status": fault})
        if fault:
            return self.reply(fault, "Try again later")
        return self.reply(*stand_in.answer(self.command, path, json.loads(body or "{}"), query))

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = serve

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
