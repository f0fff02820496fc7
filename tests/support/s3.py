"""A moto server on loopback, which can be made slow, and which records what it is asked."""

import logging
import threading
import time
from contextlib import contextmanager

import boto3
import pytest
from moto.server import create_backend_app
from werkzeug.serving import make_server

KEY, SECRET = "dummy-access-key", "dummy-secret-key"


class Bucket:
    url = "s3://pictures"

    def __init__(self):
        self.latency = 0.0
        self.stuck = None
        """Requests for the bytes of a key that ends so are not answered."""
        self.requests = []
        self.most_at_once = 0
        self.closing = threading.Event()
        self._waiting = set()
        self._moto = create_backend_app("s3")

    def __call__(self, request, respond):
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        self.requests.append((method, path))
        if self.stuck and method == "GET" and path.endswith(self.stuck):
            self.closing.wait()
        self._waiting.add(id(request))
        self.most_at_once = max(self.most_at_once, len(self._waiting))
        time.sleep(self.latency)
        self._waiting.remove(id(request))
        return self._moto(request, respond)

    def put(self, key, content):
        self.client.put_object(Bucket="pictures", Key=key, Body=content)

    def reset(self):
        self.latency, self.stuck, self.requests, self.most_at_once = 0.0, None, [], 0


@contextmanager
def serving_bucket():
    """Serve an empty bucket, and point every S3 client of this process and its children at it."""
    bucket = Bucket()
    server = make_server("127.0.0.1", 0, bucket, threaded=True)
    endpoint = f"http://127.0.0.1:{server.port}"
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        for name, value in {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        bucket.client = boto3.client("s3", endpoint_url=endpoint)
        bucket.client.create_bucket(Bucket="pictures")
        try:
            yield bucket
        finally:
            from s3fs import S3FileSystem

            S3FileSystem.clear_instance_cache()
            bucket.client.close()
            bucket.closing.set()
            server.shutdown()
