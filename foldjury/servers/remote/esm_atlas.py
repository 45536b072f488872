"""ESMFold, at the ESM Atlas."""

from foldjury.servers.base import Hit
from foldjury.servers.remote.base import RemoteServer, downloaded_model
from foldjury.servers.remote.client import RETRIED, Client, Limit
from foldjury.servers.search import Search


class EsmAtlas(RemoteServer):
    setting, lengths = "esmatlas_url", range(1, 401)
    limits = (Limit(5.0),)  # it publishes none, and is meant for occasional calls

    def ask(self, client: Client, search: Search) -> list[Hit]:
        client.retried = RETRIED | {403}  # which is how it throttles
        reply = client.request("POST", "/foldSequence/v1/pdb/", query=True, content=search.query.sequence)
        [hit] = downloaded_model(search, "esmfold", reply.content, 0.0, "ESMFold; CC BY 4.0")
        # The reply has no END record, so only its length can tell that it is whole.
        if len(hit.pairs) < sum(letter not in "XBZUO" for letter in search.query.sequence):
            raise ValueError("its model lacks residues")
        return [hit]
