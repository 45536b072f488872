"""Foldseek's server, searched with the 3Di string that its ProstT5 service predicts."""

from foldjury.servers.base import Hit
from foldjury.servers.remote.base import RemoteServer
from foldjury.servers.remote.client import Client, Limit
from foldjury.servers.remote.tickets import completed_ticket
from foldjury.servers.search import Search
from foldjury.structure.reports import from_rows


class Foldseek(RemoteServer):
    setting, health, lengths = "foldseek_url", "/databases", range(1, 1200)
    # Its example configuration allows 20 searches at once and then two a minute. Each search here submits twice.
    limits = (Limit(1.0), Limit(15.0, 40, submissions=True))

    def ask(self, client: Client, search: Search) -> list[Hit]:
        sequence, translator = search.query.sequence, self.client(search, client.deadline, "prostt5_url")
        states = translator.request("GET", f"/predict/{sequence}", query=True).text.strip().strip('"')
        if len(states) != len(sequence) or not states.isalpha():
            raise ValueError("the 3Di string does not fit the sequence")
        form = {"q": f">query\n{sequence}\n>3DI\n{states}\n", "mode": "3diaa", "database[]": "pdb100"}
        ticket, reported = completed_ticket(client, "/ticket", form), []
        for result in client.request("GET", f"/result/{ticket}/0").json()["results"]:
            # A list for each query; older servers give one flat list.
            for hit in (
                hit for each in result["alignments"] or () for hit in (each if isinstance(each, list) else [each])
            ):
                rows, name = [hit["qAln"], hit["dbAln"]], hit["target"].split()[0]
                reported.append(
                    from_rows("", name, float(hit["score"]), float(hit["eval"]), hit["qStartPos"] - 1, rows)
                )
        return self.placed(client, search, reported)
