"""A result as one HTML file that needs no service."""

import base64
import gzip
import json
from pathlib import Path

from jinja2 import Environment, PackageLoader

STATIC = Path(__file__).with_name("static")
TEMPLATES = Environment(loader=PackageLoader("foldjury.app.pages"), autoescape=True)
SCRIPTS = ("vendor/3Dmol-min.js", "common.js", "tracks.js", "viewer.js", "result.js", "report.js")
LARGEST_EXTRA = 2_000_000  # bytes; a large pool's matrix would be most of the file


def report(name: str, files: dict[str, bytes]) -> str:
    kept = {file: data for file, data in files.items() if len(data) < LARGEST_EXTRA or file.endswith((".json", ".pdb"))}
    # Packed one by one, so that the page unpacks only what it shows.
    packed = {file: base64.b64encode(gzip.compress(data, 3, mtime=0)).decode() for file, data in kept.items()}
    scripts = [(STATIC / script).read_text("utf-8").replace("</script", "<\\/script") for script in SCRIPTS]
    licence, style = ((STATIC / each).read_text("utf-8") for each in ("vendor/3Dmol-LICENSE", "style.css"))
    page = TEMPLATES.get_template("report.html")
    return page.render(name=name, files=json.dumps(packed), scripts=scripts, style=style, licence=licence)
