"""HTTP for one call to a remote service, within a deadline and the limits that all callers share."""

import random
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

import httpx

from foldjury.errors import FoldjuryError, without_sequences
from foldjury.servers.search import Search

Value = TypeVar("Value")
MAX_REPLY = 200_000_000
TRIES, FIRST_DELAY, SILENCE = 5, 2.0, 120.0
RETRIED = frozenset({408, 429, 500, 502, 503, 504})
LEASE = SILENCE + 30  # seconds for which a dead caller keeps its turn


class Limit(NamedTuple):
    interval: float  # seconds from one request to the next, on average
    burst: int = 1
    submissions: bool = False  # whether only new searches count


class ServiceError(FoldjuryError):
    """The service is at fault, which counts towards opening its circuit."""


def _retry_after(reply: httpx.Response) -> float:
    value = reply.headers.get("Retry-After", "").strip()
    with suppress(ValueError):
        return min(float(value) if value.isdigit() else parsedate_to_datetime(value).timestamp() - time.time(), 86_400)
    return 0


def _excerpt(reply: httpx.Response) -> str:
    text = "" if "html" in reply.headers.get("Content-Type", "") else " ".join(reply.text[:2000].split())
    return f"{reply.status_code} {reply.reason_phrase}" + (f": {without_sequences(text)[:200]}" if text else "")


class Client:
    def __init__(
        self, search: Search, name: str, base: str, limits: Sequence[Limit], deadline: float, pace: float
    ) -> None:
        """`deadline` is a time by `time.monotonic`. `pace` scales every pause."""
        self.search, self.name, self.base, self.limits, self.deadline, self.pace = (
            search,
            name,
            base,
            limits,
            deadline,
            pace,
        )
        self.ledger, self.host, self.turn = search.resources.ledger, httpx.URL(base).host, ""
        self.headers = {"User-Agent": f"Foldjury/{version('foldjury')} {search.resources.settings.contact}".strip()}
        self.retried, self.waiting_for = RETRIED, "an answer"

    def _left(self, needed: float = 0) -> float:
        if not self.search.wanted():
            raise FoldjuryError("the job was stopped")
        if (left := self.deadline - time.monotonic()) <= needed:
            limit = self.search.resources.settings.remote_deadline
            kind = FoldjuryError if self.waiting_for.startswith("its ") else ServiceError
            raise kind(f"its deadline of {limit:g} s passed while waiting for {self.waiting_for} from {self.host}")
        return left

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._left(seconds)
        while (rest := end - time.monotonic()) > 0:
            time.sleep(min(rest, 2))
            self._left()
            self._claim()

    def _claim(self) -> bool:
        if not self.turn:
            return True
        with self.ledger.entry(self.name) as record:
            holder, until = record.get("turn", ("", 0))
            if mine := holder == self.turn or until < time.time():
                record["turn"] = self.turn, time.time() + LEASE
        return mine

    @contextmanager
    def alone(self) -> Iterator[None]:
        """For a service that wants one search at a time."""
        self.turn, self.waiting_for = secrets.token_hex(8), "its turn"
        try:
            while not self._claim():
                self._sleep(self.pace * random.uniform(1, 3))
            self.waiting_for = "an answer"
            yield
        finally:
            with self.ledger.entry(self.name) as record:
                if record.get("turn", [""])[0] == self.turn:
                    del record["turn"]
            self.turn = ""

    def _throttle(self, *, submission: bool) -> None:
        """Book the earliest moment that the limits allow, by the generic cell rate algorithm."""
        limits = {f"limit{k}": limit for k, limit in enumerate(self.limits) if submission or not limit.submissions}
        left, before = self._left(), self.waiting_for
        with self.ledger.entry(self.name) as record:
            now = time.time()
            free = [
                record.get(key, 0) - (limit.burst - 1) * limit.interval * self.pace for key, limit in limits.items()
            ]
            if (start := max(now, record.get("blocked", 0), *free)) - now < left:
                record |= {
                    key: max(record.get(key, 0), start) + limit.interval * self.pace for key, limit in limits.items()
                }
        self.waiting_for = "its rate limit to allow a request"
        self._sleep(start - now)
        self.waiting_for = before

    def _send(self, method: str, url: str, options: dict[str, Any]) -> httpx.Response:
        with httpx.stream(method, url, headers=self.headers, timeout=min(self._left(), SILENCE), **options) as reply:
            body = bytearray()
            for chunk in reply.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY:
                    raise ServiceError(f"{self.host} sent a reply of over {MAX_REPLY // 10**6} MB")
                if time.monotonic() > self.deadline:
                    self._left()
        headers = {
            key: value for key, value in reply.headers.items() if key in ("content-type", "retry-after", "location")
        }
        return httpx.Response(reply.status_code, headers=headers, content=bytes(body))

    def request(
        self, method: str, path: str, *, query: bool = False, allow: Sequence[int] = (), **options: Any
    ) -> httpx.Response:
        """`query` marks a request that carries the sequence. `path` may be a whole URL, on the service's own host."""
        url, own = httpx.URL(path if "://" in path else self.base + path), httpx.URL(self.base)
        for attempt in range(TRIES):
            # A reply must not be able to send the sequence or a token anywhere else.
            if (url.scheme, url.netloc) != (own.scheme, own.netloc):
                raise ServiceError(f"{self.host} pointed to another host, {url.host}, which is not followed")
            self._throttle(submission=query)
            if query:
                self.search.sent_to.setdefault(self.name, set()).add(self.host)
            delay = self.pace * FIRST_DELAY * 2**attempt * random.uniform(0.8, 1.2)
            try:
                reply = self._send(method, str(url), options)
            except httpx.RequestError as error:
                cause = f"{type(error).__name__}: {without_sequences(str(error))}"
            else:
                if reply.is_success or reply.status_code in allow:
                    return reply
                cause = _excerpt(reply)
                if reply.has_redirect_location and (method == "GET" or reply.status_code in (307, 308)):
                    url = url.join(reply.headers["Location"])
                    continue
                if reply.status_code not in self.retried:
                    kind = FoldjuryError if reply.status_code in (400, 413, 422) else ServiceError
                    raise kind(f"{self.host} answered {cause}")
                if (asked := _retry_after(reply)) > 0:
                    with self.ledger.entry(self.name) as record:
                        record["blocked"], delay = time.time() + asked, asked
            if attempt == TRIES - 1 or delay >= self.deadline - time.monotonic():
                break
            self._sleep(delay)
        raise ServiceError(f"{self.host} failed {attempt + 1} times within the deadline; the last: {cause}")

    def poll(self, interval: float, check: Callable[[], Value | None]) -> Value:
        """Until `check` gives something."""
        self.waiting_for = "the search to finish"
        while (found := check()) is None:
            self._sleep(interval * self.pace)
        self.waiting_for = "an answer"
        return found
