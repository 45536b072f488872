"""phmmer against the PDB, at EMBL-EBI."""

from typing import Any

from foldjury.servers.base import Hit
from foldjury.servers.remote.base import RemoteServer, token
from foldjury.servers.remote.client import Client, ServiceError
from foldjury.servers.search import Search
from foldjury.structure.reports import from_rows


class Hmmer(RemoteServer):
    setting, health = "hmmer_url", "/search/databases"

    def ask(self, client: Client, search: Search) -> list[Hit]:
        body = {"input": f">query\n{search.query.sequence}\n", "database": "pdb"}
        job = token(client.request("POST", "/search/phmmer", query=True, json=body).json()["id"])

        def check() -> list[dict[str, Any]] | None:
            reply = client.request(
                "GET", f"/result/{job}", params={"with_domains": "true", "page": 1, "page_size": 50}
            ).json()
            if reply["status"] == "FAILURE":
                raise ServiceError(f"{client.host} reports that the search failed")
            return reply["result"]["hits"] if reply["status"] == "SUCCESS" else None

        reported = []
        for hit in (hit for hit in client.poll(3, check) if hit["domains"]):
            best = max(hit["domains"], key=lambda domain: domain["bitscore"])
            shown, name = best["alignment_display"], hit["metadata"]["accession"] or hit["metadata"]["identifier"]
            rows = [shown["model"], shown["aseq"]]
            reported.append(
                from_rows("", name, float(best["bitscore"]), float(best["ievalue"]), shown["hmmfrom"] - 1, rows)
            )
        return self.placed(client, search, reported)
