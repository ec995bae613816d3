"""Browser tests of the Paper-cut tab, and of the controls that all tabs share."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from models.cut.formats import FORMATS

FILE_SIGNATURES = {".png": b"\x89PNG", ".svg": b"<svg", ".pdf": b"%PDF", ".dxf": b"  0\nSECTION"}
# Polls through a MessageChannel, which runs between animation frames, unlike Playwright's own waiting.
TYPE_WHEN_VISIBLE_SCRIPT = """([button, selector, text]) => new Promise((resolve) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = () => {
        const input = document.querySelector(selector);
        if (!input?.checkVisibility({visibilityProperty: true})) return channel.port2.postMessage(null);
        input.value = text;
        input.dispatchEvent(new Event("input", {bubbles: true}));
        requestAnimationFrame(() => requestAnimationFrame(() => resolve(input.value)));
    };
    button.click();
    channel.port2.postMessage(null);
})"""


@pytest.fixture
def page(studio_url, open_page):
    page = open_page(studio_url)
    expect(page.locator("#cut-report")).to_contain_text("Thinnest neck")
    return page


def wait_for_new_report(page, action):
    """Call `action`, wait until the report changes, and return its text."""
    report = page.locator("#cut-report dl")
    previous_text = report.inner_text()
    action()
    expect(report).not_to_have_text(previous_text, use_inner_text=True)
    return report.inner_text()


def parse_height_mm(report_text):
    return int(re.search(r"by (\d+) mm", report_text)[1])


def enter_width(page, width_mm):
    page.get_by_role("button", name="Size for cutting").click()
    page.locator("#cut-width_mm input").fill(str(width_mm))


def download_file(page, button_name):
    with page.expect_download() as download_info:
        page.get_by_role("button", name=button_name).click()
    return download_info.value


def test_heic_upload_exports_in_every_format(page, horse, tmp_path):
    heic_path = tmp_path / "my horse.heic"
    horse.rgb.save(heic_path)
    upload = page.locator("#cut-upload input[type=file]")
    report_text = wait_for_new_report(page, lambda: upload.set_input_files(heic_path))
    assert parse_height_mm(report_text) == pytest.approx(163, abs=4)
    file_names = set()
    for file_format in FORMATS.values():
        download = download_file(page, file_format.title)
        assert download.suggested_filename.startswith("my horse-papercut")
        assert download.path().read_bytes().startswith(FILE_SIGNATURES[file_format.suffix])
        file_names.add(download.suggested_filename)
    assert len(file_names) == len(FORMATS)


def test_controls_change_result_and_download(page, tmp_path):
    wait_for_new_report(page, page.locator("#cut-examples button").nth(2).click)
    wait_for_new_report(page, lambda: page.locator("#cut-ornament input[type=range]").fill("0"))
    page.get_by_role("button", name="Symmetry and frame").click()
    assert parse_height_mm(wait_for_new_report(page, page.get_by_label("Round").check)) == 200
    enter_width(page, 120)
    wait_for_new_report(page, page.locator("#cut-width_mm input").blur)

    blue_style = Image.new("RGB", (300, 300), "white")
    blue_style.paste((0, 80, 160), (50, 50, 250, 250))
    blue_style.save(tmp_path / "blue.png")
    page.get_by_role("button", name="Use a paper-cut as the style").click()
    preview = page.locator("#cut-slider img").last
    red_preview_url = preview.get_attribute("src")
    page.locator("#cut-style input[type=file]").set_input_files(tmp_path / "blue.png")
    expect(preview).not_to_have_attribute("src", red_preview_url)
    svg = download_file(page, "SVG for a blade").path().read_text()
    assert 'width="120mm"' in svg
    assert "#0050a0" in svg


def test_download_uses_uncommitted_width_and_invalid_width_clears_report(page):
    enter_width(page, 90)
    assert 'width="90mm"' in download_file(page, "SVG for a laser").path().read_text()
    page.locator("#cut-width_mm input").fill("5")
    page.locator("#cut-width_mm input").press("Enter")
    expect(page.locator(".toast-body").first).to_contain_text("from 20 to 2000")
    expect(page.locator("#cut-report dl")).to_have_count(0)


def test_number_box_keeps_input_from_moment_it_appears(page):
    """Gradio resets the controls of a newly opened accordion on the next animation frame."""
    button = page.get_by_role("button", name="Size for cutting").element_handle()
    assert page.evaluate(TYPE_WHEN_VISIBLE_SCRIPT, [button, "#cut-width_mm input", "90"]) == "90"


def test_slider_restores_empty_entry_and_clamps_out_of_range_entry(page):
    number_box = page.locator("#cut-ornament input[type=number]")
    number_box.fill("")
    number_box.blur()
    expect(number_box).to_have_value("0.6")
    number_box.fill("7")
    wait_for_new_report(page, number_box.blur)
    expect(number_box).to_have_value("1")
    expect(page.locator(".toast-body")).to_have_count(0)


def test_fullscreen_result_covers_controls(page):
    page.locator("#cut-slider").get_by_label(re.compile("full ?screen", re.IGNORECASE)).click()
    page.wait_for_function("() => document.elementFromPoint(200, 420).closest('#cut-slider')")
    expect(page.locator("#cut-slider img").last).to_be_in_viewport()


def test_invalid_upload_shows_error_and_next_upload_succeeds(page, examples_directory):
    upload = page.locator("#cut-upload input[type=file]")
    upload.set_input_files({"name": "notes.png", "mimeType": "image/png", "buffer": b"hello"})
    expect(page.locator(".toast-body")).to_contain_text("notes.png: not a picture")
    wait_for_new_report(page, lambda: upload.set_input_files(examples_directory / "cat.jpg"))


def test_brush_extends_subject(page, draw_stroke):
    initial_height_mm = parse_height_mm(wait_for_new_report(page, page.locator("#cut-examples button").nth(3).click))
    page.get_by_role("button", name="Subject").click()
    page.get_by_role("button", name="Correct it with a brush").click()
    draw_stroke(page, "#cut-brush", 0.5, 0.85)
    page.get_by_role("button", name="Apply").click()
    report = page.locator("#cut-report dl")
    expect(report).to_be_visible()
    # The cut's width is fixed, so a wider subject has a smaller height.
    assert parse_height_mm(report.inner_text()) < 0.85 * initial_height_mm


def test_pointing_previews_and_replaces_subject_on_phone(studio_url, open_page, examples_directory):
    page = open_page(studio_url, viewport={"width": 375, "height": 700}, is_mobile=True, has_touch=True)
    expect(page.locator("#cut-report")).to_contain_text("Pieces")
    expect(page.locator("#cut-notice")).to_be_hidden()
    page.locator("#cut-upload input[type=file]").set_input_files(examples_directory / "wax-dye.jpg")
    page.get_by_role("button", name="Click the subject").tap()

    canvas = page.locator("#cut-brush .window svg")
    preview = canvas.locator("image")
    expect(preview).to_have_attribute("href", re.compile("preview"))
    initial_url = preview.get_attribute("href")
    canvas.tap()
    expect(preview).not_to_have_attribute("href", initial_url)
    page.get_by_role("button", name="Take back").tap()
    expect(preview).to_have_attribute("href", initial_url)
    canvas.tap()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.get_by_role("button", name="Apply").tap()
    expect(page.locator("#cut-report dl")).to_be_visible()
    expect(page.locator("#cut-notice")).to_be_hidden()


def test_sessions_are_isolated_and_page_fits_phone(page, studio_url, open_page):
    phone_page = open_page(studio_url, viewport={"width": 375, "height": 700}, is_mobile=True, has_touch=True)
    expect(phone_page.locator("#cut-report")).to_contain_text("Pieces")
    wait_for_new_report(phone_page, phone_page.locator("#cut-examples button").nth(1).tap)
    assert phone_page.evaluate("document.documentElement.scrollWidth") <= 375
    assert download_file(phone_page, "PDF").suggested_filename == "cat-papercut.pdf"
    assert download_file(page, "PDF").suggested_filename == "astronaut-papercut.pdf"


def test_selected_variation_is_downloaded_until_another_option_changes(page):
    gallery = page.locator("#cut-variations")
    default_svg = download_file(page, "SVG for a blade").path().read_bytes()
    page.locator("#cut-show-variations").click()
    expect(gallery.locator("img")).to_have_count(4)
    wait_for_new_report(page, gallery.locator("button", has_text="Seed 2").click)
    expect(gallery.locator("img")).to_have_count(4)
    assert download_file(page, "SVG for a blade").path().read_bytes() != default_svg
    page.locator("button.label-wrap", has_text="Seed").first.click()
    expect(page.locator("#cut-seed input")).to_have_value("2")

    wait_for_new_report(page, page.get_by_label("Bold", exact=True).check)
    expect(gallery).to_be_hidden()
