"""The AlphaFold Database's models of exactly the query's sequence, looked up by its checksum."""

import hashlib

from foldjury.servers.base import Hit
from foldjury.servers.remote.base import RemoteServer, downloaded_model
from foldjury.servers.remote.client import Client
from foldjury.servers.search import Search

MODELS = 3


class AlphaFoldDb(RemoteServer):
    setting = "alphafold_url"

    def ask(self, client: Client, search: Search) -> list[Hit]:
        # The checksum still tells the service which of its sequences was asked for.
        checksum = hashlib.md5(search.query.sequence.encode(), usedforsecurity=False).hexdigest()
        reply = client.request(
            "GET", "/sequence/summary", query=True, allow=[404], params={"id": checksum, "type": "md5"}
        )
        summaries = (
            [] if reply.status_code == 404 else [structure["summary"] for structure in reply.json()["structures"]]
        )
        summaries.sort(
            key=lambda s: (
                (s.get("oligomeric_state") or "MONOMER").upper() != "MONOMER",
                -s["confidence_avg_local_score"],
            )
        )
        hits = []
        for summary in summaries[:MODELS]:
            data, score = (
                client.request("GET", summary["model_url"]).content,
                float(summary["confidence_avg_local_score"]),
            )
            hits += downloaded_model(search, summary["model_identifier"], data, score, "AlphaFold DB; CC BY 4.0")
        return hits
