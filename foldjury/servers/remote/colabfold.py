"""ColabFold's MMseqs2 server: templates from the PDB, and an alignment for the local servers."""

import re
import secrets

from foldjury.servers.base import Hit
from foldjury.servers.remote.base import RemoteServer, unpack
from foldjury.servers.remote.client import Client
from foldjury.servers.remote.tickets import completed_ticket
from foldjury.servers.search import Search
from foldjury.structure.reports import parse_report

HOMOLOGUES = 2000  # from each of its databases


class ColabFold(RemoteServer):
    setting, health, gives_alignment = "colabfold_url", "/queue", True

    def ask(self, client: Client, search: Search) -> list[Hit]:
        sequence = search.query.sequence
        # A ticket is a hash of the text, so a new header keeps clear of an earlier one that is stuck.
        form = {"q": f">{101 + secrets.randbelow(10**6)}\n{sequence}\n", "mode": "env"}
        with client.alone():
            ticket = completed_ticket(client, "/ticket/msa", form)
            files = unpack("result.tar.gz", client.request("GET", f"/result/download/{ticket}").content)
        rows = []
        for data in (data for name, data in sorted(files.items(), reverse=True) if name.endswith(".a3m")):
            records = data.decode("ascii").split("\n>")[1 : HOMOLOGUES + 1]
            rows += [re.sub(r"[^A-Z-]", "", record.partition("\n")[2]) for record in records]
        search.found_alignments[self.name] = tuple(row for row in rows if len(row) == len(sequence))
        return self.placed(client, search, parse_report(files["pdb70.m8"].decode().replace("\0", "")))
