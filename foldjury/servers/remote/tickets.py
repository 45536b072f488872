"""The job protocol of MMseqs2-App, which ColabFold and Foldseek both run."""

from typing import Any

from foldjury.errors import without_sequences
from foldjury.servers.remote.base import token
from foldjury.servers.remote.client import Client, ServiceError

POLL = 7.0


def completed_ticket(client: Client, path: str, form: dict[str, Any]) -> str:
    ticket: dict[str, str] = {}

    def check() -> str | None:
        if "id" in ticket:
            ticket.update(client.request("GET", f"/ticket/{token(ticket['id'])}").json())
        else:
            # RATELIMIT comes with no id, and is answered by submitting again.
            ticket.update(
                {
                    key: value
                    for key, value in client.request("POST", path, query=True, data=form).json().items()
                    if value
                }
            )
        state = without_sequences(f"{ticket['status']} {ticket.get('reason', '')}").strip()[:200]
        if ticket["status"] not in ("PENDING", "RUNNING", "RATELIMIT", "COMPLETE"):
            raise ServiceError(f"{client.host} reports {state}")
        client.waiting_for = f"a search that is {state}"
        return token(ticket["id"]) if ticket["status"] == "COMPLETE" else None

    return client.poll(POLL, check)
