"""SWISS-MODEL's automated modelling. It needs the operator's token."""

import re
from typing import Any

from foldjury.errors import FoldjuryError
from foldjury.servers.base import MAX_HITS, Hit
from foldjury.servers.remote.base import RemoteServer, downloaded_model, token, unpack
from foldjury.servers.remote.client import Client, Limit, ServiceError
from foldjury.servers.search import Search

LICENCE = "its models are SWISS-MODEL's (Waterhouse et al. 2018), under CC BY-SA 4.0, as is anything made from them"


class SwissModel(RemoteServer):
    setting, lengths = "swissmodel_url", range(1, 5001)
    limits = (Limit(0.6), Limit(21.6, 1000))  # within 100 a minute, and 2,000 in six hours

    def ask(self, client: Client, search: Search) -> list[Hit]:
        if not (secret := search.resources.settings.swissmodel_token):
            raise FoldjuryError("FOLDJURY_SWISSMODEL_TOKEN is not set")
        client.headers["Authorization"] = f"Token {secret.get_secret_value()}"
        body = {"target_sequences": [search.query.sequence], "project_title": "Foldjury"}
        project = token(client.request("POST", "/automodel", query=True, json=body).json()["project_id"])

        def check() -> list[dict[str, Any]] | None:
            reply = client.request("GET", f"/project/{project}/models/summary/").json()
            if reply["status"] == "FAILED":
                raise ServiceError(f"{client.host} reports that the project failed")
            return reply["models"] if reply["status"] == "COMPLETED" else None

        hits, search.notes[self.name] = [], [LICENCE]
        for model in client.poll(17, check)[:MAX_HITS]:
            [text] = unpack("model", client.request("GET", model["coordinates_url"]).content).values()
            template = found[1].decode() if (found := re.search(rb"\nREMARK   3  PDBID +(\w+)", text)) else ""
            if not search.excludes(template):
                title = f"SWISS-MODEL on {template or 'its own template'}; CC BY-SA 4.0"
                hits += downloaded_model(
                    search, f"swiss-model-{model['model_id']}", text, float(model.get("gmqe") or 0), title
                )
        return hits
