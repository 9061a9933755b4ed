"""The page, in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from plates import BOXED, OUTLINED, plate
from playwright.sync_api import expect, sync_playwright

import flawsmith
from flawsmith import Controls, Station
from flawsmith.core.images import write_image

QUIET = [
    "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
    "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]  # fmt: skip

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def opening(program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)

        @contextmanager
        def open_page(server, tab=""):
            page, faults, asked = browser.new_page(viewport={"width": 1200, "height": 900}), [], []
            page.on("pageerror", lambda error: faults.append(error))
            page.on(
                "console", lambda message: "Security Policy" in message.text and faults.append(message.text)
            )
            page.on("request", lambda request: asked.append(request.url))
            page.goto(f"{server.url}/#{tab}")
            yield page
            assert not page.locator("main b:text('dark')").count()
            page.close()
            assert not faults
            assert all(url.startswith((server.url, "data:")) for url in asked)

        yield open_page


def draw(page, points):
    """Through points in the frame's pixels."""
    box = page.locator("#picture").bounding_box()
    first, *rest = (
        (box["x"] + x * box["width"] / 160, box["y"] + y * box["height"] / 128) for x, y in points
    )
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=2)
    page.mouse.up()


def test_frames_are_judged_and_corrections_join_the_next_run(
    opening, serving, exported, frames, plates, tmp_path
):
    station = Station(mm_per_pixel=0.1, accept={BOXED: "any"})
    (answer,) = flawsmith.inspect(exported, frames / "0.png", station=station)
    dark = next(found for found in answer.defects if found.label == OUTLINED)
    (tmp_path / "notes.txt").write_text("not an image")
    with serving(exported, station=station) as server, opening(server) as page:
        page.locator("#frames").set_input_files([frames / "0.png", tmp_path / "notes.txt"])
        dropped = page.evaluate_handle(
            "bytes => { const held = new DataTransfer();"
            "held.items.add(new File([new Uint8Array(bytes)], '3.png')); return held }",
            list((frames / "3.png").read_bytes()),
        )
        page.dispatch_event("[data-tab=inspect]", "drop", {"dataTransfer": dropped})
        expect(page.locator("#tally")).to_have_text("1 defect, 1 cannot inspect, 1 ok")

        page.locator("#label").fill("../scuff")
        draw(page, [(20, 30), (60, 30), (60, 50), (20, 50)])
        page.get_by_role("button", name="Save with 1 defect").click()
        expect(page.locator("#saved")).to_contain_text("holds 1 frame")

        page.get_by_role("button", name="0.png").click()
        expect(page.locator("#picture path.rejected")).to_have_count(1)
        expect(page.locator("tr.rejected")).to_contain_text(
            f"{dark.size.length:.2f} × {dark.size.width:.2f} mm"
        )
        while page.locator("tr.accepted").count():
            wrong = page.locator("tr.wrong").count()
            page.locator("tr.accepted button").first.click()
            expect(page.locator("tr.wrong")).to_have_count(wrong + 1)
        page.get_by_role("button", name="Save with 1 defect").click()
        expect(page.locator("#saved")).to_contain_text("holds 2 frames")

    data = shutil.copytree(plates, tmp_path / "data")
    shutil.copytree(tmp_path / "review/corrections", data / "corrections")
    dataset = flawsmith.load_dataset(data)
    labels = {sample.digest: sample.defects for sample in dataset}
    (kept,), (drawn,) = labels[plate(100).digest], labels[plate(103, False).digest]
    assert (len(dataset), dataset.problems) == (16, ())
    assert (kept.label, kept.box, kept.area) == (OUTLINED, dark.box, dark.area)
    assert (drawn.label, drawn.box, drawn.area) == ("../scuff", (20, 30, 60, 50), 800)


def test_generated_defects_are_kept_or_rejected(opening, serving, exported, plates, tmp_path):
    flawsmith.generate(plates, tmp_path / "synthetic", 14, controls=Controls(per_image=(1, 1)))
    with serving(exported, synthetic=tmp_path / "synthetic") as server, opening(server, "generated") as page:
        expect(page.locator("#place")).to_have_text("page 1 of 2")
        page.locator("#class").select_option(OUTLINED)
        expect(page.locator("#cards figure")).to_have_count(14)
        for number in (0, 3, 5, 5):
            before = (button := page.locator("#cards button").nth(number)).inner_text()
            button.click()
            expect(button).not_to_have_text(before)
        page.reload()
        page.locator("#class").select_option(OUTLINED)
        expect(page.locator("#cards figure")).to_have_count(14)
        rejected = {card.get_attribute("title") for card in page.locator(".dropped").all()}
        page.locator("#save-kept").click()
        expect(page.locator("#kept")).to_contain_text("Saved 26 of 28")
    made, kept = (flawsmith.load_dataset(tmp_path / name) for name in ("synthetic", "review/kept"))
    assert {sample.name: sample.provenance for sample in kept} == {
        sample.name: sample.provenance for sample in made if sample.name not in rejected
    }


def test_a_class_is_taught_from_crops_behind_a_token(opening, serving, exported, classifier, steel, tmp_path):
    crops = [tmp_path / f"{number}.png" for number in range(3)]
    for path, sample in zip(crops, steel.samples[-3:], strict=True):
        write_image(path, sample.pixels()[50:110, 50:110])
    before = (classifier / "classifier.json").read_bytes()
    with (
        serving(exported, classifier, token="sixteen-or-more-letters") as server,
        opening(server, "teach") as page,
    ):
        page.get_by_label("token").fill("sixteen-or-more-letters")
        page.get_by_role("button", name="Open").click()
        expect(page.locator("#lesson")).to_be_visible()
        page.locator("#crops").set_input_files(crops)
        page.locator("#lesson [name=label]").fill("brushed")
        page.get_by_role("button", name="Teach").click()
        expect(page.locator("#taught")).to_contain_text("Taught brushed")
        asked = server.ask(
            "POST", "/classify", crops[0].read_bytes(), Authorization="Bearer sixteen-or-more-letters"
        )
        assert asked[1]["label"] == "brushed"
    assert flawsmith.Classifier.load(tmp_path / "review/classifier-1").classes == [OUTLINED, BOXED, "brushed"]
    assert (classifier / "classifier.json").read_bytes() == before
