"""Who may do what. It is settled before a request's body is read."""

import ipaddress
import math
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foldjury.app.api.problems import database_problem, problem
from foldjury.workers.service import Service
from foldjury.workers.tables import ApiKey

MAX_JSON = 50_000_000
MAX_UPLOAD = 900_000_000  # SQLite holds 10^9 bytes in a row
MAX_FORM = 10_000
COOKIE = "foldjury_admin"
SUBMISSIONS = {"/api/v1/jobs", "/api/v1/jobs/upload", "/api/v1/jobs/replay", "/api/v1/batches", "/api/v1/secondary"}
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # a job's address is its password
}
CHALLENGE = {"WWW-Authenticate": "Bearer"}


def _loopback(host: str | None) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host or "")
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host == "localhost"


def _host_name(netloc: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{netloc}").hostname
    return None


@dataclass(frozen=True)
class Caller:
    key: ApiKey | None
    local: bool
    may_submit: bool

    @property
    def scope(self) -> str | None:
        """Whose work it may share: its key's, or this machine's, or nobody's."""
        return self.key.id if self.key else "" if self.local else None


class Access:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self.app, self.service, self.settings = app, service, service.settings
        self.public = urlsplit(self.settings.url or "")
        self.names = {socket.gethostname().lower(), "0.0.0.0", self.public.hostname} - {None}
        self.allowances: dict[str, float] = {}  # when each caller's bucket is full again

    def _foreign_page(self, request: Request) -> bool:
        origin, own = request.headers.get("origin"), {request.headers.get("host"), self.public.netloc or None}
        elsewhere = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        return elsewhere or (origin is not None and origin.partition("://")[2] not in own)

    def _wait(self, caller: str) -> int:
        """Seconds until it may submit; zero uses up one submission."""
        now, interval = time.monotonic(), 60 / self.settings.submissions_per_minute
        if len(self.allowances) > 10_000:
            self.allowances = {name: full for name, full in self.allowances.items() if full > now}
        if (full := max(self.allowances.get(caller, 0), now) + interval) > now + 60.001:
            return math.ceil(full - now - 60)
        self.allowances[caller] = full
        return 0

    async def _refusal(self, request: Request, path: str) -> Response | None:
        headers, client = request.headers, request.client.host if request.client else ""
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        managing = path.startswith(("/admin", "/api/v1/admin")) or (
            path.rstrip("/") == "/api/v1/jobs" and request.method != "POST"
        )
        # The dashboard's cookie is good for the dashboard alone.
        offered = secret or (request.cookies.get(COOKIE, "") if managing else "")
        key = await run_in_threadpool(self.service.keys.find, offered) if offered else None
        host = _host_name(headers.get("host", ""))
        # nginx by default adds no header, but speaks HTTP/1.0.
        proxied = (
            bool(self.settings.url)
            or request.scope["http_version"] == "1.0"
            or any(name in headers for name in PROXY_HEADERS)
        )
        local = _loopback(client) and _loopback(host) and not proxied
        request.state.caller = caller = Caller(key, local, bool(key) or local or self.settings.public)

        # A page elsewhere can point its own name at this machine.
        if _loopback(client) and not (_loopback(host) or host in self.names or key):
            return problem(421, "this service does not answer to that host name; behind a proxy, set FOLDJURY_URL")
        if request.method not in ("GET", "HEAD") and self._foreign_page(request):
            return problem(403, "a page of another origin may not use this service")
        if secret and not key:
            return problem(401, "the API key is unknown or revoked", CHALLENGE)
        if path != "/admin/login" and (managing or (path == "/metrics" and not local)) and not (key and key.admin):
            if path == "/admin" and "text/html" in headers.get("accept", ""):
                return RedirectResponse(f"{self.public.path}/admin/login", 303)
            return problem(403 if key else 401, "this needs the admin token", CHALLENGE)
        if request.method == "POST" and path.rstrip("/") in SUBMISSIONS:
            if not caller.may_submit:
                return problem(
                    401, "submitting needs an API key, as 'Authorization: Bearer KEY'; ask the operator", CHALLENGE
                )
            # The last address is the one that the operator's own proxy wrote.
            address = headers.get("x-forwarded-for", client).rpartition(",")[2] if self.settings.url else client
            if wait := self._wait(key.id if key else address):
                return problem(
                    429, f"over {self.settings.submissions_per_minute} submissions a minute", {"Retry-After": str(wait)}
                )
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        # A proxy may pass the sub-path on, or strip it.
        path = (
            scope["path"].removeprefix(self.public.path)
            if f"{scope['path']}/".startswith(f"{self.public.path}/")
            else scope["path"]
        )
        scope.update(root_path=self.public.path, path=self.public.path + (path := path or "/"))
        request, received = Request(scope), 0
        limit = (
            MAX_FORM if path not in SUBMISSIONS else MAX_UPLOAD if path.endswith(("/upload", "/replay")) else MAX_JSON
        )
        declared = int(request.headers.get("content-length", 0))

        async def limited() -> Message:
            nonlocal received
            if max(declared, received) > limit:
                raise HTTPException(413, f"the request is over {limit / 10**6:g} MB")
            message = await receive()
            received += len(message.get("body", b""))
            return message

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-cache" if path.startswith("/static/") else "no-store")
            await send(message)

        try:
            refusal = await self._refusal(request, path)
        except SQLAlchemyError as error:
            refusal = database_problem(None, error)
        return await (refusal or self.app)(scope, limited, guarded)
