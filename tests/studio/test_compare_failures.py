"""The Compare tab reports a failed method or metric in its tile, and logs the details only on the server."""

import gradio as gr
from playwright.sync_api import expect

from benchmarks.cases import time_prediction
from studio.tabs.compare import CompareTab


def test_compare_tab_reports_failed_metric_and_crashed_method_in_their_tiles(open_page, monkeypatch, caplog):
    def raise_error(*_):
        raise RuntimeError("cannot read /srv/weights")

    def run_threshold_only(predictor, config, inputs):
        return time_prediction(predictor, config, inputs) if config.method.name == "threshold" else raise_error()

    monkeypatch.setattr("benchmarks.metrics.similarity.compute_lpips", raise_error)
    monkeypatch.setattr("benchmarks.evaluation.comparison.time_prediction", run_threshold_only)
    with gr.Blocks(analytics_enabled=False) as app:
        CompareTab().method_selector.value = ["photo", "threshold"]
    _, url, _ = app.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    try:
        page = open_page(url)
        page.locator("#compare-run").click()
        expect(page.locator("#compare-slider img").last).to_be_visible()
        crashed_tile = page.locator("#tiles figure").nth(1)
        threshold_tile = page.locator("#tiles figure").nth(2)
        expect(crashed_tile).to_have_text("Unexpected error (RuntimeError)Unchanged photo")
        expect(threshold_tile).to_contain_text("SSIM ↑0.")
        expect(threshold_tile).to_contain_text("LPIPS ↓FailedUnexpected error (RuntimeError)")
        expect(threshold_tile.locator("img")).to_be_visible()
        assert "/srv/weights" in caplog.text
        assert "/srv/weights" not in page.content()

        page.get_by_label("Hide the names").check()
        expect(page.locator("#tiles")).to_contain_text("No result")
        expect(page.locator("#tiles")).not_to_contain_text("LPIPS")
        page.close()
    finally:
        app.close(verbose=False)
