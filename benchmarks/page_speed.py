"""From opening a result's page until its model is drawn: python benchmarks/page_speed.py POOL [SCREENSHOT.png]"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from foldjury.settings import load_settings

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))
from processes import JOBS, Running
from stand_ins import SEQUENCE

from foldjury.benchmark.targets import Relatives
from foldjury.library.bundle import open_bundled

# The page keeps the time: Playwright looks only every so often.
CLOCK = """window.seen = {}; new MutationObserver(() => {
    for (const part of ["#ranking tbody tr", "#viewer[data-models]"])
        if (document.querySelector(part)) seen[part] ??= performance.now() / 1000;
}).observe(document, {subtree: true, childList: true, attributeFilter: ["data-models"]})"""
own = load_settings().home
with TemporaryDirectory() as scratch, sync_playwright() as playwright:
    (home := Path(scratch, "home")).mkdir()
    (home / "cache").symlink_to(own / "cache")
    with Running(home) as service:
        hidden = sorted(Relatives(open_bundled(own)).close("4cup_A", SEQUENCE))
        upload = {
            "files": {"files": (Path(sys.argv[1]).name, Path(sys.argv[1]).read_bytes())},
            "data": {"classic": "true"},
        }
        jobs = [service.submit(sequence=SEQUENCE, name="BAZ2B bromodomain, with its relatives hidden", exclude=hidden)]
        jobs.append(service.http.post(f"{JOBS}/upload", **upload).headers["Location"])
        assert [service.wait(job)["status"] for job in jobs] == ["done", "done"]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        for job in jobs:
            times = []
            for _ in range(3):
                page = browser.new_page(viewport={"width": 1320, "height": 1080})
                page.add_init_script(CLOCK)
                page.goto(service.url + job.removeprefix("/api/v1"), wait_until="commit")
                page.wait_for_selector("#viewer[data-models]")
                times.append("ranking at {:.2f} s, model at {:.2f} s".format(*page.evaluate("Object.values(seen)")))
                if sys.argv[2:] and job == jobs[0]:
                    page.screenshot(path=sys.argv[2])
                page.close()
            print(f"{len(service.http.get(f'{job}/models').json()['models'])} models:", *times, sep="\n  ")
