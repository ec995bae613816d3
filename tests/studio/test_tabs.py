"""End-to-end browser tests of the tabs other than Paper-cut and Study, and of sending results between tabs."""

import io
import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from models.segment.label_schemes import MOTIF
from studio.study.auth import get_owner_secret


@pytest.fixture
def page(studio_url, open_page):
    page = open_page(studio_url)
    expect(page.locator("#cut-report")).to_contain_text("Pieces")
    return page


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()


def download_file(page, button_name):
    with page.expect_download() as download_info:
        page.get_by_role("button", name=button_name).click()
    return download_info.value


def download_bytes(page, button_name):
    return download_file(page, button_name).path().read_bytes()


def download_pixels(page, button_name):
    return decode_pixels(download_bytes(page, button_name))


def download_archive(page, button_name):
    """Return the contents of the downloaded ZIP file, by name."""
    with zipfile.ZipFile(download_file(page, button_name).path()) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def decode_pixels(content):
    with Image.open(io.BytesIO(content)) as image:
        return np.asarray(image)


def send_result(page, source_name, target_title):
    page.locator(f"#{source_name}-send label", has_text=target_title).click()
    expect(page.get_by_role("tab", name=target_title)).to_have_attribute("aria-selected", "true")


def wait_for_new_image(page, container_selector, action):
    """Call `action`, and wait until the last image in the container changes."""
    image = page.locator(f"{container_selector} img").last
    previous_url = image.get_attribute("src")
    action()
    expect(image).not_to_have_attribute("src", previous_url)


def test_segment_tab_exports_sends_and_corrects_motifs(page, draw_stroke):
    open_tab(page, "Segment")
    expect(page.locator("#legend")).to_contain_text("Animal")
    initial_mask = download_pixels(page, "Class mask")
    assert download_bytes(page, "Motif as SVG").startswith(b"<svg")
    assert "plant-1.png" in download_archive(page, "All motifs")
    page.locator("#motifs button", has_text="plant 1").click()
    send_result(page, "segment", "Paper-cut")
    assert download_file(page, "SVG for a blade").suggested_filename == "plant-1-papercut.svg"

    open_tab(page, "Segment")
    page.get_by_label("Confidence").check()
    expect(page.locator("#legend")).to_contain_text("the network is sure")
    page.get_by_role("button", name="Correct it with a brush").click()
    page.locator("#segment-brush").get_by_role("button", name="Geometric").click()
    draw_stroke(page, "#segment-brush", 0.45, 0.6)
    page.get_by_label("Overlay").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#legend")).to_be_visible()
    corrected_mask = download_pixels(page, "Class mask")
    geometric_index = MOTIF.classes.index("geometric")
    assert set(corrected_mask[corrected_mask != initial_mask]) == {geometric_index}
    assert corrected_mask[400, 420] == geometric_index


def test_first_send_runs_only_target_tab(page):
    event_indices = []
    page.on(
        "request",
        lambda request: "queue/join" in request.url and event_indices.append(request.post_data_json["fn_index"]),
    )
    send_result(page, "cut", "Products")
    expect(page.locator("#products-stage img").first).to_be_visible()
    # The send, the tab's select event, and the token's change event with the refresh that follows it.
    assert len(set(event_indices)) <= 4
    expect(page.locator(".toast-body.error")).to_have_count(0)


def test_restore_tab_keeps_strokes_across_tabs_and_undoes_repairs(page, draw_stroke, examples_directory, tmp_path):
    stain_color = (0, 255, 0)
    with Image.open(examples_directory / "kawung.jpg") as example:
        original = np.asarray(example.resize((2000, 2000)))
    stained = original.copy()
    stained[990:1010, 950:1050] = stain_color
    Image.fromarray(stained).save(tmp_path / "scan.png", compress_level=1)
    report = page.locator("#restore-report")

    open_tab(page, "Restore")
    expect(report).to_contain_text("PSNR in the hole")
    page.locator("#restore-upload input[type=file]").set_input_files(tmp_path / "scan.png")
    draw_stroke(page, "#restore-brush", 0.46, 0.54)
    open_tab(page, "Study")
    open_tab(page, "Restore")
    page.get_by_role("button", name="Repair", exact=True).click()
    expect(report).to_contain_text("Pixels filled")
    restored = download_pixels(page, "Result, lossless")
    assert restored.shape == original.shape
    assert (restored[:850] == original[:850]).all()
    assert not (restored == stain_color).all(axis=2).any()
    assert download_bytes(page, "Map of the repair").startswith(b"\x89PNG")

    page.get_by_role("button", name="Brush over damage").click()
    page.get_by_role("button", name="Back to the result").click()
    page.get_by_role("button", name="Simulate damage").click()
    expect(report).to_contain_text("PSNR in the hole")
    assert (download_pixels(page, "Result, lossless") == restored).all()

    page.get_by_text("Undo", exact=True).click()
    expect(report).not_to_contain_text("PSNR in the hole")
    page.get_by_text("Undo", exact=True).click()
    page.get_by_role("button", name="Repair", exact=True).click()
    expect(page.locator(".toast-body")).to_contain_text("the mask is empty")


def test_stylize_tab_renders_painted_map_with_variations_and_sends_it_to_products(page, draw_stroke):
    open_tab(page, "Stylize")
    wait_for_new_image(page, "#stylize-slider", page.locator("#stylize-preset").get_by_label("Ikat").check)
    page.get_by_role("button", name="Paint a map with class brushes").click()
    page.get_by_role("button", name="Draw it").click()
    expect(page.locator(".toast-body")).to_contain_text("the map is empty")
    page.locator("#stylize-brush .size").fill("120")
    draw_stroke(page, "#stylize-brush", 0.2, 0.8, 0.15)
    page.get_by_role("button", name="Take back").click()
    draw_stroke(page, "#stylize-brush", 0.2, 0.8)
    for preset_label in ("Nitik", "Ikat"):
        page.locator("#stylize-preset").get_by_label(preset_label).check()
    page.get_by_role("button", name="Draw it").click()
    expect(page.locator("#stylize-stage")).to_contain_text("Read as a label map")
    red, green, _ = np.moveaxis(download_pixels(page, "Result as PNG"), 2, 0)
    painted_region = np.s_[350:420, 200:560]
    undone_region = np.s_[80:150]
    assert green[painted_region].mean() > 90
    assert green[undone_region].mean() < 60
    assert red[undone_region].mean() > 90

    for variation_count in (4, 8):
        page.get_by_role("button", name="Show variations").click()
        expect(page.locator("#variations img")).to_have_count(variation_count)
    wait_for_new_image(page, "#stylize-slider", page.locator("#variations button", has_text="Seed 7").click)
    page.get_by_role("button", name="Repeat, grain and seed").click()
    expect(page.locator("#stylize-seed input")).to_have_value("7")
    page.get_by_label("Seamless", exact=True).check()
    expect(page.locator("#repeat img")).to_be_visible()
    expect(page.locator("#stylize-tones").get_by_label("Auto")).to_be_checked()

    send_result(page, "stylize", "Products")
    wait_for_new_image(page, "#mockup", page.get_by_label("T-shirt").check)
    print_file = download_file(page, "File for printing")
    assert print_file.suggested_filename == "painted-map-stylized-t-shirt.png"
    with Image.open(print_file.path()) as image:
        assert image.size == (3543, 4724)


def test_pipeline_tab_shows_and_exports_each_stage(page, draw_stroke, examples_directory, tmp_path):
    with Image.open(examples_directory / "kawung.jpg") as example:
        example.resize((300, 200)).save(tmp_path / "pattern.png")
    open_tab(page, "Pipeline")
    expect(page.locator("#stages img")).to_have_count(4)
    page.locator("#pipeline-upload input[type=file]").set_input_files(tmp_path / "pattern.png")
    draw_stroke(page, "#pipeline-brush", 0.4, 0.6)
    page.locator("#pipeline-preset").get_by_label("Nitik").check()
    page.get_by_role("button", name="Segment, restore and stylize").click()
    stage_files = download_archive(page, "All stages")
    assert [decode_pixels(content).shape[:2] for content in stage_files.values()] == [(200, 300)] * 3
    expect(page.locator("#stages figcaption")).to_have_text(["Damaged", "Segmented", "Restored", "Stylized"])


def test_page_follows_chinese_locale_and_switches_to_english(studio_url, open_page):
    page = open_page(studio_url, locale="zh-CN")
    expect(page.locator("#cut-report")).to_contain_text("最细连接处")
    invalid_file = {"name": "notes.png", "mimeType": "image/png", "buffer": b"hello"}
    page.locator("#cut-upload input[type=file]").set_input_files(invalid_file)
    expect(page.locator(".toast-body")).to_contain_text(re.compile("notes.png.不是图片"))
    open_tab(page, "基准测试")
    expect(page.locator("#measured")).to_contain_text("以真实剪纸为对照")
    page.get_by_role("button", name="English").click()
    expect(page.locator("#cut-report")).to_contain_text("Thinnest neck")


def test_compare_tab_zooms_blinds_exports_and_creates_study(page, examples_directory, open_page, studio_url):
    open_tab(page, "Compare")
    for method_title in ("Heritage, unfinished", "Paper 1's method", "S2WAT-like", "StyTr2-like", "Diffusion"):
        page.locator("#compare-methods").get_by_label(method_title).uncheck()
    page.get_by_role("button", name="Add other programs' outputs").click()
    content = (examples_directory / "window.png").read_bytes()
    output_file = {"name": "CAST.png", "mimeType": "image/png", "buffer": content}
    page.locator("#compare-added input[type=file]").set_input_files(output_file)
    expect(page.locator("#compare-added")).to_contain_text("CAST")
    page.locator("#compare-examples button").nth(2).click()
    expect(page.locator("#compare-slider img").last).to_be_visible()
    expect(page.locator("#tiles figcaption")).to_have_text(["Input", "Heritage paper-cut", "Pix2Pix", "CAST"])
    expect(page.locator("#tiles figure").nth(1)).to_contain_text(re.compile(r"Loose pieces ↓0\.0.*Time\d"))
    page.locator("#tiles .zoomable").first.click(position={"x": 20, "y": 20})
    tile_states = page.locator("#tiles img").evaluate_all(
        "images => images.map(image => [image.naturalWidth > 0, getComputedStyle(image).transform])"
    )
    assert tile_states == [[True, "matrix(3, 0, 0, 3, 0, 0)"]] * 4

    page.get_by_label("Hide the names").check()
    expect(page.locator("#tiles figcaption")).to_have_text(["Input", "A", "B", "C"])
    assert not re.search("Heritage|Pix2Pix|CAST|SSIM", page.locator("#tiles").inner_html())
    assert download_bytes(page, "Figure as PDF").startswith(b"%PDF")

    page.get_by_role("button", name="Turn it into a study").click()
    page.get_by_role("button", name="Make the study").click()
    expect(page.locator(".toast-body")).to_contain_text("not the owner's secret")
    page.get_by_label("The study's name").fill("from a comparison")
    page.get_by_label("Your secret").fill(get_owner_secret())
    page.get_by_role("button", name="Make the study").click()
    study_page = open_page(studio_url + page.locator("#compare-study a").get_attribute("href"))
    expect(study_page.get_by_role("button").first).to_be_visible()

    page.locator("#compare-task").get_by_label("Segment").check()
    expect(page.locator("#compare-methods")).to_contain_text("Compact SegFormer")


def test_benchmarks_tab_separates_measured_from_published_and_fits_phone(page):
    open_tab(page, "Benchmarks")
    expect(page.locator("#measured")).to_contain_text("Red tint")
    expect(page.locator("#published")).to_contain_text("230.165")
    expect(page.locator("#measured")).not_to_contain_text("230.165")
    expect(page.locator(".chart .main-svg").first).to_be_visible()
    assert rb"\toprule" in download_bytes(page, "LaTeX")
    page.get_by_role("button", name="Training curves").click()
    expect(page.locator("#curves .main-svg").first).to_be_visible()
    page.get_by_role("button", name="Every published figure").click()
    expect(page.locator("#papers tr", has_text="4.48").first).to_contain_text("4.42")
    page.set_viewport_size({"width": 375, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 375")
    expect(page.get_by_role("tab")).to_have_count(9)
