"""A Pub/Sub subscription: pulls, leases and acknowledgements, none of which blocks its caller.

It pulls only what it is asked for. A streaming pull would hold messages beyond `--max-records`,
a pause or a stop, and each of those would use up a delivery attempt.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any
from urllib.parse import quote

from kpctl.errors import ClusterError, Denied, MissingTopic, StoppedPartway, missing_extra
from kpctl.text import plural

try:
    import grpc
    from google.auth.exceptions import GoogleAuthError
    from google.cloud.pubsub_v1 import SubscriberClient, types
    from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcTransport
except ImportError:
    raise missing_extra("--pubsub", "pubsub") from None

_LONGEST_DELAY = 600  # the service's limit on a lease
_LEASE = 30
_RENEW_EVERY = 4.0  # well inside the shortest deadline that a subscription can have, 10 s
_PULL_PATIENCE = 120.0
_AFTER_ERROR = 1.0
_IDS_A_REQUEST = 1000
_ACK = -1  # beside the lease lengths, where 0 is a nack

_Code = grpc.StatusCode
_HOPELESS: dict[Any, type[ClusterError]] = {
    _Code.NOT_FOUND: MissingTopic,
    _Code.PERMISSION_DENIED: Denied,
    _Code.UNAUTHENTICATED: Denied,
    _Code.INVALID_ARGUMENT: ClusterError,
    _Code.FAILED_PRECONDITION: ClusterError,
}


class Subscription:
    """One thread calls it. Every message that it returns must be acked or nacked."""

    def __init__(self, path: str, timeout: float) -> None:
        """Raises `ClusterError` when the subscription cannot be reached."""
        self.path, self._timeout = path, timeout
        self.wake: Callable[[], None] = lambda: None
        """Called from another thread when there is something to collect."""
        self.problem: str | None = None
        self.empty_pulls = 0
        """How many times in a row the service has answered that it has nothing."""
        self._held: set[str] = set()
        self._unsent: defaultdict[int, list[str]] = defaultdict(list)
        self._sent: list[tuple[Any, int, list[str]]] = []
        self._pull: Any = None
        self._next_renewal = self._quiet_until = 0.0
        try:
            self._client = _client()
        except GoogleAuthError as error:
            raise ClusterError(f"cannot sign in to Pub/Sub: {error}") from None
        self._check_reachable()

    def pull(self, most: int) -> None:
        """Asks for messages, unless it has already."""
        if self._pull is None and time.monotonic() >= self._quiet_until:
            request = types.PullRequest(subscription=self.path, max_messages=min(most, 1000))
            self._pull = self._start("pull", request, _PULL_PATIENCE)

    def collect(self) -> list[Any]:
        """The messages that have arrived. Call it often: it also sends acks and renews leases."""
        now = time.monotonic()
        received = self._collect_pull(now)
        self._collect_sent(now)
        if now >= self._quiet_until:
            self._send()
        return received

    def stop_pulling(self) -> None:
        """An open pull would take nacked messages straight back."""
        call, self._pull = self._pull, None
        if call is not None and not call.cancel() and not call.exception():
            self._held.update(each.ack_id for each in call.result().received_messages)

    def ack(self, ack_id: str) -> None:
        self._release(ack_id, _ACK)

    def nack(self, ack_id: str, delay: float = 0) -> None:
        """Gives the message back, to be delivered again after `delay`, in whole seconds."""
        self._release(ack_id, min(round(delay), _LONGEST_DELAY))

    def close(self) -> None:
        """Nacks what is still held. Raises `StoppedPartway` when acks could not be delivered."""
        for ack_id in list(self._held):
            self.nack(ack_id)
        deadline = time.monotonic() + self._timeout
        while (self._sent or self._unsent) and time.monotonic() < deadline:
            self._send()
            time.sleep(0.02)
            self._collect_sent(0)
        self._client.close()
        unanswered = (ids for _, seconds, ids in self._sent if seconds == _ACK)
        if lost := len(self._unsent[_ACK]) + sum(map(len, unanswered)):
            raise StoppedPartway(f"Pub/Sub took no ack for {plural(lost, 'message')}: they repeat")

    def _release(self, ack_id: str, seconds: int) -> None:
        self._held.discard(ack_id)
        self._unsent[seconds].append(ack_id)

    def _check_reachable(self) -> None:
        request = types.GetSubscriptionRequest(subscription=self.path)
        call = self._start("get_subscription", request, self._timeout)
        # The subscriber role may pull but not look, so the first pull decides on a denial.
        if call.exception() and call.code() != _Code.PERMISSION_DENIED:
            self._client.close()
            raise _HOPELESS.get(call.code(), ClusterError)(self._failure(call))

    def _collect_pull(self, now: float) -> list[Any]:
        if self._pull is None or not self._pull.done():
            return []
        call, self._pull = self._pull, None
        if call.exception():
            if call.code() in _HOPELESS:
                raise _HOPELESS[call.code()](self._failure(call))
            self._hold_off(call, now)
            return []
        received = list(types.PullResponse.pb(call.result()).received_messages)
        self.problem = None
        self.empty_pulls = 0 if received else self.empty_pulls + 1
        self._held.update(each.ack_id for each in received)
        return received

    def _collect_sent(self, now: float) -> None:
        for entry in [entry for entry in self._sent if entry[0].done()]:
            self._sent.remove(entry)
            call, seconds, ids = entry
            if not call.exception():
                self.problem = None
            # An ack refused for good has outlived its lease, and its message comes again.
            elif call.code() not in _HOPELESS:
                self._hold_off(call, now)
                if seconds == _ACK:
                    self._unsent[_ACK] += ids

    def _send(self) -> None:
        # One round at a time: acks gather meanwhile, and a renewal cannot overtake a nack.
        if self._sent:
            return
        unsent, self._unsent = self._unsent, defaultdict(list)
        if (now := time.monotonic()) >= self._next_renewal:
            self._next_renewal = now + _RENEW_EVERY
            unsent[_LEASE] += self._held
        for seconds, ids in unsent.items():
            remaining = iter(ids)
            while chunk := list(islice(remaining, _IDS_A_REQUEST)):
                fields = {"subscription": self.path, "ack_ids": chunk}
                if seconds == _ACK:
                    method, request = "acknowledge", types.AcknowledgeRequest(fields)
                else:
                    method = "modify_ack_deadline"
                    request = types.ModifyAckDeadlineRequest(fields, ack_deadline_seconds=seconds)
                self._sent.append((self._start(method, request, _RENEW_EVERY), seconds, chunk))

    def _start(self, method: str, request: object, timeout: float) -> Any:
        routing = [("x-goog-request-params", f"subscription={quote(self.path)}")]
        call = getattr(self._client.transport, method).future(request, timeout, routing)
        call.add_done_callback(lambda _: self.wake())
        return call

    def _hold_off(self, call: Any, now: float) -> None:
        self.problem, self.empty_pulls = self._failure(call), 0
        self._quiet_until = now + _AFTER_ERROR

    def _failure(self, call: Any) -> str:
        return f"cannot use {self.path}: {call.code().name}: {call.details()}"


def _client() -> Any:
    if not (emulator := os.environ.get("PUBSUB_EMULATOR_HOST")):
        return SubscriberClient()
    # The client's own channel to an emulator refuses a pull of more than 4 MB.
    channel = grpc.insecure_channel(emulator, [("grpc.max_receive_message_length", -1)])
    return SubscriberClient(transport=SubscriberGrpcTransport(channel=channel))
