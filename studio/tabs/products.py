"""The Products tab: mockups and print files of a design on a poster, a T-shirt or a phone case."""

from typing import Any, override

import gradio as gr

from models.products.options import DPI, SIZES_MM, ProductOptions
from models.results import encode_png
from studio.tabs.base import ImageTab
from studio.web import components, markup
from studio.web.controls import create_control, get_commit_events
from studio.web.downloads import build_download_name
from studio.web.handlers import MODEL_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.sessions import SessionState

MIN_SHARP_DPI = 72
LOW_RESOLUTION_WARNING = (
    "At this size the picture will print soft. Centre it at a smaller scale, repeat it, or start from a larger picture."
)


class ProductsTab(ImageTab[SessionState]):
    name = "products"
    title = "Products"
    upload_label = "Your design"
    can_send_result = False

    def __init__(self) -> None:
        super().__init__(SessionState())
        self.bind_examples()

    @override
    def build_result_panel(self) -> None:
        self.mockup_view = components.create_image_view("mockup")
        self.report = gr.HTML(padding=False, elem_id="products-report", elem_classes="report")
        with gr.Row(elem_classes=["downloads", "two-columns"]):
            self.print_file_button = gr.Button("File for printing", size="md")
            self.mockup_button = gr.Button("This preview", size="md")

    @override
    def build_controls(self) -> None:
        self.controls = {
            name: create_control(name, field.spec, field.default)
            for name, field in ProductOptions.describe_fields().items()
        }

    @override
    def bind_events(self) -> None:
        controls = list(self.controls.values())
        self.refresh_event = self.build_event_options(
            self._render_result, controls, [self.mockup_view, self.report], progress_on=self.mockup_view
        )
        gr.on(get_commit_events(controls), **self.refresh_event)
        exporters = {self.print_file_button: self._export_print_file, self.mockup_button: self._export_mockup}
        for button, export_file in exporters.items():
            components.bind_download_button(
                button, export_file, [self.session_state, *controls], self.download_target, **MODEL_EVENT_OPTIONS
            )

    def _build_options(self, option_values: tuple[Any, ...]) -> ProductOptions:
        with translate_user_errors():
            return ProductOptions(**dict(zip(self.controls, option_values, strict=True)))

    def _render_result(self, state: SessionState, *option_values: Any) -> tuple[str, str]:
        from models.products.mockups import render_mockup
        from models.products.print_layout import compute_effective_dpi

        picture = state.require_picture()
        options = self._build_options(option_values)
        width_mm, height_mm = SIZES_MM[options.product]
        effective_dpi = compute_effective_dpi(picture, options)
        metrics = {
            "Size": f"{width_mm} by {height_mm} mm",
            "File": f"{DPI} dpi",
            "Your picture's detail": f"{effective_dpi:.0f} dpi",
        }
        report_html = markup.render_metric_list(metrics)
        if effective_dpi < MIN_SHARP_DPI:
            report_html += markup.render_hint(LOW_RESOLUTION_WARNING)
        return components.cache_preview(self.mockup_view, render_mockup(picture, options)), report_html

    def _export_print_file(self, state: SessionState, *option_values: Any) -> str:
        from models.products.print_layout import encode_print_file

        picture = state.require_picture()
        options = self._build_options(option_values)
        name = build_download_name(picture.name, f"{options.product}.png")
        return cache_download_file(self.download_target, name, encode_print_file(picture, options))

    def _export_mockup(self, state: SessionState, *option_values: Any) -> str:
        from models.products.mockups import render_mockup

        picture = state.require_picture()
        options = self._build_options(option_values)
        name = build_download_name(picture.name, f"{options.product}-preview.png")
        return cache_download_file(self.download_target, name, encode_png(render_mockup(picture, options)))
