"""One server of another Foldjury instance, which may have a library that this one lacks."""

import secrets
from contextlib import suppress

import httpx

from foldjury.errors import without_sequences
from foldjury.servers.base import Hit
from foldjury.servers.remote.base import RemoteServer, token
from foldjury.servers.remote.client import Client, Limit, ServiceError
from foldjury.servers.result import ServerResult
from foldjury.servers.search import Search
from foldjury.settings import Settings


class Peer(RemoteServer):
    setting, health, limits = "peer_url", "/readyz", (Limit(0.1),)

    def address(self, settings: Settings) -> str | None:
        return settings.peer_url and f"{settings.peer_url}#{settings.peer_server}"

    def ask(self, client: Client, search: Search) -> list[Hit]:
        settings = search.resources.settings
        client.headers["Idempotency-Key"] = secrets.token_hex(16)
        if settings.peer_key:
            client.headers["Authorization"] = f"Bearer {settings.peer_key.get_secret_value()}"
        body = {
            "sequence": search.query.sequence,
            "servers": [settings.peer_server],
            "exclude": sorted(search.exclude),
            "whole": True,
        }
        job = "/api/v1/jobs/" + token(client.request("POST", "/api/v1/jobs", query=True, json=body).json()["id"])

        def check() -> bool | None:
            state = client.request("GET", job).json()
            if state["status"] in ("failed", "cancelled"):
                raise ServiceError(
                    f"{client.host} reports: {without_sequences(state['error'] or state['status'])[:300]}"
                )
            return state["status"] == "done" or None

        try:
            client.poll(1, check)
            return list(
                ServerResult.from_bytes(client.request("GET", f"{job}/hits/{settings.peer_server}").content).hits
            )
        finally:
            # Past the deadline too, or the peer would keep the sequence.
            with suppress(httpx.HTTPError):
                httpx.delete(client.base + job, headers=client.headers, timeout=4)
