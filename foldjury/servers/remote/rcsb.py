"""The RCSB's sequence search, which finds close relatives in today's PDB."""

from foldjury.servers.base import Hit
from foldjury.servers.remote.base import RemoteServer
from foldjury.servers.remote.client import Client, Limit
from foldjury.servers.search import Search
from foldjury.structure.reports import from_rows


class Rcsb(RemoteServer):
    setting, limits, lengths = "rcsb_url", (Limit(0.1),), range(25, 10_000)

    def ask(self, client: Client, search: Search) -> list[Hit]:
        parameters = {
            "value": search.query.sequence,
            "sequence_type": "protein",
            "evalue_cutoff": 0.1,
            "identity_cutoff": 0,
        }
        body = {
            "query": {"type": "terminal", "service": "sequence", "parameters": parameters},
            "return_type": "polymer_entity",
            "request_options": {
                "scoring_strategy": "sequence",
                "results_verbosity": "verbose",
                "paginate": {"start": 0, "rows": 30},
                "results_content_type": ["experimental"],
            },
        }
        reply, reported = client.request("POST", "/query", query=True, json=body), []
        for result in () if reply.status_code == 204 else reply.json()["result_set"]:
            # What follows the entry is an entity's number, not a chain, so the chain is found by its letters.
            found, entry = (
                result["services"][0]["nodes"][0]["match_context"][0],
                result["identifier"].rpartition("_")[0],
            )
            rows = [found["query_aligned_seq"], found["subject_aligned_seq"]]
            reported.append(
                from_rows("", entry, float(found["bitscore"]), float(found["evalue"]), found["query_beg"] - 1, rows)
            )
        return self.placed(client, search, reported)
