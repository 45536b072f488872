"""The pages, in Chromium. SCREENSHOTS in the environment names a folder that gets a picture of each."""

import io
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from processes import Running
from stand_ins import SEQUENCE

from foldjury.structure.query import EXAMPLE

HOSTILE = '=<img/src=x/onerror="document.title=1">'
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def service(new_home, stand_ins, prediction):
    with Running(new_home(), **stand_ins.settings, remote="ebi-hmmer") as running:
        yield running


@pytest.fixture(scope="module")
def browser(needs):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=needs("chromium"), args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser, service):
    with browser.new_context(base_url=service.url, viewport={"width": 1320, "height": 900}) as context:
        page, faults = context.new_page(), []
        # Chromium logs every refusal, even one that the page then shows at its field.
        page.on(
            "console",
            lambda line: (
                line.type == "error" and not re.search("status of (422|404)", line.text) and faults.append(line.text)
            ),
        )
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on(
            "request",
            lambda request: (
                request.url.startswith((service.url, "data:", "blob:", "file:")) or faults.append(request.url)
            ),
        )
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert not faults


def inspect(page, name):
    """Accessible, with no markup from users, and no wider than a desktop or a phone."""
    serious = [
        (v["id"], v["nodes"][0]["html"])
        for v in Axe().run(page).response["violations"]
        if v["impact"] in ("serious", "critical")
    ]
    assert not serious
    assert page.locator("img").count() == 0
    for width in (375, 1320):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_timeout(100)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{width}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def drawn(page, models=1):
    """The share of the viewer that is coloured."""
    expect(page.locator("#viewer")).to_have_attribute("data-models", str(models))
    pixels = np.asarray(Image.open(io.BytesIO(page.locator("#viewer").screenshot())).convert("RGB"), int)
    return np.mean(np.ptp(pixels, axis=2) > 40)


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name, exact=True).first.click()
    return Path(download.value.path()).read_bytes()


def test_from_a_sequence_to_a_downloaded_model(page, bromodomain):
    page.goto("/")
    inspect(page, "submit")
    page.get_by_role("button", name="Load an example").click()
    expect(page.locator("#curl")).to_contain_text(EXAMPLE)
    page.locator("#sequences").fill(typed := f">{HOSTILE}\n{SEQUENCE[:30]}?{SEQUENCE[30:]}")
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#sequences-error")).to_contain_text("position 31")
    expect(page.locator("#sequences")).to_have_value(typed)
    expect(page.locator("#sequences")).to_be_focused()
    inspect(page, "submit-error")

    page.locator("#sequences").fill(typed.replace("?", ""))
    page.get_by_text("More options").click()
    page.locator("#exclude").fill(" ".join(bromodomain.exclude))
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator("#servers")).to_contain_text("contacts")
    expect(page.locator("#verdict")).to_contain_text("very likely right")
    assert drawn(page) > 0.05
    inspect(page, "result")
    assert b" CB " in downloaded(page, "PDB")

    before = [page.locator(part).inner_html() for part in ("#tracks", "#alignments", "#map-caption", "#why")]
    page.get_by_role("button", name="Show model 12", exact=True).press("Enter")
    expect(page.locator("#viewer-title")).to_have_text("Model 12")
    expect(page.get_by_role("button", name="Show model 12", exact=True)).to_be_focused()
    assert all(
        page.locator(part).inner_html() != old
        for part, old in zip(("#tracks", "#alignments", "#map-caption", "#why"), before, strict=True)
    )
    assert b"THEORETICAL MODEL 12" in downloaded(page, "All atoms")
    page.get_by_role("button", name="Show model 1", exact=True).click()
    page.get_by_label("Overlay model 3", exact=True).check()
    page.get_by_label("Overlay its template").check()
    assert drawn(page, 3) > 0.05
    page.get_by_role("button", name="Identity").click()
    identities = [int(text[:-1]) for text in page.locator("#ranking tbody td:nth-child(7)").all_inner_texts()]
    assert identities == sorted(identities, reverse=True)

    page.goto("/")
    page.get_by_role("link", name=HOSTILE).click()
    address = page.url
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#no-recent")).to_be_visible()
    assert page.goto(address).status == 404
    inspect(page, "missing")


def test_a_batch_has_a_table(page):
    page.goto("/")
    page.locator("#file").set_input_files(
        {
            "name": "q.fasta",
            "mimeType": "text/plain",
            "buffer": f">{HOSTILE}\r\n{EXAMPLE}\r\n>polyQ\r\n{'Q' * 50}".encode(),
        }
    )
    expect(page.locator("#sequences")).to_have_value(re.compile("polyQ"))
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#status")).to_have_text("2 of 2 done")
    inspect(page, "batch")
    assert b"'=<img" in downloaded(page, "Download the table")
    page.get_by_role("link", name="polyQ").click()
    expect(page.locator("#verdict")).to_contain_text("No model is reliable")
    drawn(page)
    inspect(page, "unreliable")


def test_models_are_uploaded_and_ranked(page, decoy):
    page.goto("/")
    page.get_by_label("Rank my models").check()
    names = [f"{HOSTILE.replace('/', ' ')}.pdb", *(f"m{k}.pdb" for k in range(1, 12))]
    page.locator("#files").set_input_files(
        [{"name": name, "mimeType": "text/plain", "buffer": decoy(k, 0.3 + k).encode()} for k, name in enumerate(names)]
    )
    page.get_by_role("button", name="Submit").click()
    expect(page.locator("#ranking")).to_contain_text("=<img")
    assert drawn(page) > 0.03
    inspect(page, "pool")
    assert b"'=<img" in zipfile.ZipFile(io.BytesIO(downloaded(page, "Everything (zip)"))).read("ranking.tsv")


def test_the_report_needs_no_service(page, cli, tmp_path, bromodomain):
    (queries := tmp_path / "q.fasta").write_text(f">two</script>\nMGSSHHHHHHSSGLVPRGSH{SEQUENCE}{EXAMPLE}\n")
    assert cli("predict", queries, "--out", tmp_path, "--servers", "embedding,hmm", "--html").status == 0
    page.goto(next(tmp_path.glob("*/report.html")).as_uri())
    expect(page.locator("#domains")).to_contain_text("Domain 2")
    page.get_by_label("Overlay its own best model").first.check()
    assert drawn(page, 2) > 0.02
    inspect(page, "report")
    assert downloaded(page, "PDB") == next(tmp_path.glob("*/model_01.pdb")).read_bytes()


def test_a_broken_server_shows_on_the_dashboard(page, service, stand_ins):
    stand_ins.reset("held")
    page.goto(service.submit(sequence=SEQUENCE, name=HOSTILE, servers=["ebi-hmmer"]).removeprefix("/api/v1"))
    expect(page.locator("#status")).to_have_text("running")
    inspect(page, "running")
    stand_ins.reset("broken")
    expect(page.locator("#problem")).to_contain_text("down for maintenance")
    inspect(page, "failed")

    page.goto("/admin")
    page.get_by_label("Admin token").fill("a guess")
    page.keyboard.press("Enter")
    expect(page.locator("#token-error")).to_contain_text("not an admin token")
    inspect(page, "login")
    page.get_by_label("Admin token").fill(service.token)
    page.keyboard.press("Enter")
    row = page.locator("#servers tr", has_text="ebi-hmmer")
    expect(row).to_contain_text(re.compile("failing.*503 Service Unavailable: down for maintenance"))
    page.locator("#key-name").fill(HOSTILE)
    page.get_by_role("button", name="Make a key").click()
    expect(page.locator("#keys")).to_contain_text(HOSTILE)
    inspect(page, "admin")

    stand_ins.reset()
    row.get_by_role("button", name="Probe").click()
    expect(row).to_contain_text("working")
    page.get_by_role("button", name=f"Retry {HOSTILE}").click()
    expect(page.locator("#jobs tbody tr").first).to_contain_text("done")
    row.get_by_role("button", name="Disable").click()
    expect(row).to_contain_text("off")
