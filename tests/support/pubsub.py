"""Google's own fake Pub/Sub server, `pstest`, over real gRPC on loopback."""

import fcntl
import hashlib
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import grpc
from google import pubsub_v1
from google.pubsub_v1.services.publisher.transports import PublisherGrpcTransport
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport
from platformdirs import user_cache_path

from tests.support.availability import unavailable
from tests.support.plain import unique

SOURCE = Path(__file__).with_name("pstest")


def build():
    """The server's program in the user's cache, compiled on first use."""
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(SOURCE.iterdir())))
    cache = user_cache_path("kpctl", ensure_exists=True)
    program = cache / f"pstest-{digest.hexdigest()[:12]}"
    with (cache / "pstest.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if program.exists():
            return program
        if not shutil.which("go"):
            unavailable("the Pub/Sub test server is built by Go, and `go` is not on PATH")
        partial = program.with_suffix(".partial")
        command = ["nice", "go", "build", "-buildvcs=false", "-o", partial, "."]
        go = subprocess.run(command, cwd=SOURCE, capture_output=True, text=True)
        if go.returncode:
            unavailable(f"Go could not build the Pub/Sub test server: {go.stderr[-1000:]}")
        return partial.rename(program)


class PlainPubSub:
    """Sets up and inspects the server. Its clients get a channel, so they seek no credentials."""

    def __init__(self, address, process):
        self.address, self.process = address, process
        channel = grpc.insecure_channel(address)
        self.publisher = pubsub_v1.PublisherClient(
            transport=PublisherGrpcTransport(channel=channel)
        )
        self.subscriber = pubsub_v1.SubscriberClient(
            transport=SubscriberGrpcTransport(channel=channel)
        )

    def subscription(self, messages=(), **settings):
        """A new topic's subscription. Each message is a value, or a dict of a message's fields."""
        name = unique("jobs")
        topic, path = f"projects/shop/topics/{name}", f"projects/shop/subscriptions/{name}"
        self.publisher.create_topic(name=topic)
        self.subscriber.create_subscription(
            {"name": path, "topic": topic, "ack_deadline_seconds": 10, **settings}
        )
        self.publish(path, messages)
        return path

    def publish(self, subscription, messages):
        if fields := [m if isinstance(m, dict) else {"data": m} for m in messages]:
            topic = subscription.replace("/subscriptions/", "/topics/")
            self.publisher.publish(topic=topic, messages=fields)

    def waiting(self, subscription):
        """The values that the server would deliver now. Looking takes a lease on them."""
        request = pubsub_v1.PullRequest(subscription=subscription, max_messages=1000)
        return sorted(r.message.data for r in self.subscriber.pull(request).received_messages)


@contextmanager
def own_pubsub():
    with subprocess.Popen([build()], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield PlainPubSub(server.stdout.readline().decode().strip(), server)
