"""foldjury submit"""

import io
import secrets
import time
import zipfile
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from foldjury.app.cli.common import (
    Exclude,
    Network,
    Out,
    Queries,
    Servers,
    Whole,
    complain,
    folder_names,
    usable_queries,
)
from foldjury.errors import FoldjuryError

if TYPE_CHECKING:
    import httpx

BATCH = 100
PATIENCE = 600  # seconds for which an unreachable or busy service is tried again


def _call(
    client: "httpx.Client", method: str, path: str, *, patience: float = PATIENCE, **options: Any
) -> "httpx.Response":
    import httpx

    deadline = time.monotonic() + patience
    while True:
        try:
            reply = client.request(method, path, **options)
        except httpx.RequestError as error:
            cause, pause = f"{client.base_url.host} cannot be reached: {error}", 2
        else:
            if reply.is_success:
                return reply
            ours = "problem+json" in reply.headers.get("Content-Type", "")
            cause = (
                reply.json()["detail"]
                if ours
                else f"{client.base_url} answered {reply.status_code} {reply.reason_phrase}"
            )
            if reply.status_code not in (429, 502, 503, 504):
                raise FoldjuryError(cause)
            pause = int(wait) if (wait := reply.headers.get("Retry-After", "")).isdigit() else 2
        if time.monotonic() + pause > deadline:
            raise FoldjuryError(cause)
        time.sleep(pause)


def submit(
    queries: Queries,
    out: Out,
    url: Annotated[str, typer.Option(envvar="FOLDJURY_URL", help="The service.")] = "http://127.0.0.1:8000",
    key: Annotated[str | None, typer.Option(envvar="FOLDJURY_KEY", help="An API key.")] = None,
    exclude: Exclude = None,
    servers: Servers = None,
    network: Network = None,
    whole: Whole = False,
    cache: Annotated[
        Literal["reuse", "replay", "fresh"], typer.Option(help="Use stored results if any; only those; or none.")
    ] = "reuse",
    delete: Annotated[
        bool, typer.Option("--delete", help="Remove each job from the service once it is downloaded.")
    ] = False,
) -> None:
    """Send sequences to a Foldjury service, wait, and download the results."""
    import httpx

    from foldjury.files import replace_result

    valid, exclusions, failed = usable_queries(queries, exclude)
    total, options = (
        len(valid) + failed,
        {"servers": servers and servers.split(","), "network": network, "whole": whole, "cache": cache},
    )
    bodies = [
        {
            "sequence": "".join(f">{k}\n{row}\n" for k, row in enumerate((query.sequence, *query.homologues))),
            "name": query.name[:200],
            "alignment": bool(query.homologues),
            "exclude": sorted(exclusions.get(query.name, ())),
            **options,
        }
        for query in valid
    ]
    out.mkdir(parents=True, exist_ok=True)
    try:
        headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
        client = httpx.Client(base_url=f"{url.rstrip('/')}/api/v1", headers=headers, timeout=120)
    except (httpx.InvalidURL, UnicodeError) as error:
        raise FoldjuryError(f"the URL or the key cannot be used: {error}") from error
    _call(client, "GET", "/servers", patience=0)
    jobs = []
    for start in range(0, len(bodies), BATCH):
        once = {"Idempotency-Key": secrets.token_hex(16)}
        batch = _call(client, "POST", "/batches", json={"jobs": bodies[start : start + BATCH]}, headers=once).json()
        complain(f"Submitted: {url.rstrip('/')}/batches/{batch['id']}")
        jobs += batch["jobs"]
    for k, (job, folder) in enumerate(zip(jobs, folder_names([query.name for query in valid]), strict=True), 1):
        pause = 0.1
        while job["status"] in ("queued", "running"):
            time.sleep(pause := min(1.05 * pause, 5))
            job = _call(client, "GET", f"/jobs/{job['id']}").json()
        if job["status"] == "done":
            archive = zipfile.ZipFile(io.BytesIO(_call(client, "GET", f"/jobs/{job['id']}/models.zip").content))
            replace_result(out / folder, {name: archive.read(name) for name in archive.namelist()})
            complain(f"[{k}/{len(jobs)}] {out / folder}: {job['verdict']}")
        else:
            failed += 1
            complain(f"error: {job['name']}: {job['error'] or job['status']}")
        if delete:
            _call(client, "DELETE", f"/jobs/{job['id']}")
    if failed:
        raise FoldjuryError(f"{failed} of {total} queries have no result")
