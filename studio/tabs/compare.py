"""The Compare tab: one input through several methods, with metrics, linked zoom, blinding and export as a study."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

import gradio as gr
from gradio.events import Dependency
from PIL import Image

from benchmarks.evaluation.failures import Failure
from models.errors import UserError
from models.io.files import write_file_atomically
from models.methods import MethodConfig
from models.pictures import Picture, read_picture
from models.registry import BUNDLED_ROLES, TASKS, list_methods
from models.results import encode_png
from studio.examples import EXAMPLES
from studio.study.auth import authorize_owner
from studio.study.creation import create_study
from studio.study.settings import get_task_settings_files
from studio.tabs.base import ImageTab
from studio.tabs.compare_grid import CONDITIONING_INDEX, ComparisonGrid
from studio.web import components
from studio.web.components import QUICK_EVENT_OPTIONS, Update, Updates
from studio.web.handlers import MODEL_EVENT_OPTIONS, PRIVATE_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.markup import escape_text
from studio.web.model_cache import load_predictor
from studio.web.sessions import SessionState

if TYPE_CHECKING:
    from benchmarks.evaluation.comparison import OutputProducer

ZOOM_HINT = (
    "Click a picture to zoom all of them there, and move to look around. A method's first time includes warming up."
)
MAX_INPUT_SIZE = 2048
"""The longer side, in pixels. A task may reduce the input further."""
DEFAULT_TASK_NAME = next(iter(TASKS))
FIGURE_FORMATS = ("png", "pdf")

logger = logging.getLogger(__name__)


class CompareSessionState(SessionState):
    grid: ComparisonGrid | None = None
    is_example = False

    @override
    def set_picture(self, picture: Picture) -> None:
        self.picture = picture
        self.is_example = False

    def require_grid(self) -> ComparisonGrid:
        if self.grid is None:
            raise gr.Error("Run a comparison first.", print_exception=False)
        return self.grid


class CompareTab(ImageTab[CompareSessionState]):
    name = "compare"
    title = "Compare"
    upload_label = "Your picture"
    send_label = "Send the right-hand picture to"
    max_input_size = MAX_INPUT_SIZE

    def __init__(self) -> None:
        super().__init__(CompareSessionState())

    @override
    def build_input_panel(self) -> None:
        task_choices = [(task.title, task.name) for task in TASKS.values()]
        self.task_selector = gr.Radio(task_choices, value=DEFAULT_TASK_NAME, label="Task", elem_id="compare-task")
        self.input_upload = components.create_drop_zone(self.upload_label, "compare-upload")
        self.example_strip = components.create_example_strip(DEFAULT_TASK_NAME, "compare-examples")
        self.method_selector = gr.CheckboxGroup(
            **_build_method_choices(DEFAULT_TASK_NAME), label="Methods", elem_id="compare-methods"
        )
        self.run_button = gr.Button("Compare", variant="primary", elem_id="compare-run")

    @override
    def build_result_panel(self) -> None:
        self.tile_grid = components.create_tile_grid("tiles", "Pick an example or drop in a picture.")
        with gr.Column(visible=False) as self.pair_panel:
            gr.Markdown(ZOOM_HINT, elem_classes="hint")
            with gr.Row():
                self.left_selector = gr.Dropdown(label="Left", filterable=False, min_width=130)
                self.right_selector = gr.Dropdown(label="Right", filterable=False, min_width=130)
            self.image_slider = components.create_image_slider("compare-slider")
            with gr.Row(elem_classes="downloads"):
                self.figure_buttons = {
                    file_format: gr.Button(f"Figure as {file_format.upper()}", size="md")
                    for file_format in FIGURE_FORMATS
                }

    @override
    def build_controls(self) -> None:
        self.blind_checkbox = gr.Checkbox(label="Hide the names", info="Shuffled, lettered and without figures.")
        with gr.Accordion(_get_conditioning_label(DEFAULT_TASK_NAME), open=False) as self.conditioning_panel:
            self.conditioning_upload = components.create_drop_zone("A second picture", "compare-guide")
        with gr.Accordion("Add other programs' outputs", open=False):
            self.output_upload = components.create_drop_zone(
                "Each is labelled by its file name", "compare-added", file_count="multiple"
            )
        with gr.Accordion("Turn it into a study", open=False):
            self.secret_input = gr.Textbox(
                label="Your secret", info="The command heritage study secret shows it.", type="password"
            )
            self.study_name_input = gr.Textbox(label="The study's name")
            self.create_study_button = gr.Button("Make the study", size="md")
            self.study_link = gr.HTML(padding=False, elem_id="compare-study")

    @override
    def bind_events(self) -> None:
        self.refresh_event = self.build_event_options(
            self._run_comparison,
            [
                self.task_selector,
                self.method_selector,
                self.conditioning_upload,
                self.output_upload,
                self.blind_checkbox,
            ],
            [self.tile_grid],
        )
        self.result_inputs = [self.session_state, self.right_selector, self.blind_checkbox]
        self._pair_event = {
            "fn": self._render_pair,
            "inputs": [self.session_state, self.left_selector, self.right_selector, self.blind_checkbox],
            "outputs": self.image_slider,
            **QUICK_EVENT_OPTIONS,
        }
        self.bind_refresh(
            self.example_strip.select(_load_example, [self.session_state, self.task_selector], **QUICK_EVENT_OPTIONS)
        )
        self._bind_grid_update(self.run_button.click(**self.refresh_event))
        self._bind_grid_update(self.blind_checkbox.change(lambda: None, **QUICK_EVENT_OPTIONS))
        gr.on([self.left_selector.input, self.right_selector.input], **self._pair_event)
        self.task_selector.change(
            _switch_task,
            [self.session_state, self.task_selector],
            [self.method_selector, self.example_strip, self.conditioning_panel, self.conditioning_upload],
            **QUICK_EVENT_OPTIONS,
        )
        for file_format, button in self.figure_buttons.items():
            components.bind_download_button(
                button,
                partial(self._export_figure, file_format),
                [self.session_state, self.blind_checkbox],
                self.download_target,
                **MODEL_EVENT_OPTIONS,
            )
        self.create_study_button.click(
            _create_study_from_comparison,
            [self.session_state, self.secret_input, self.study_name_input],
            self.study_link,
            **PRIVATE_EVENT_OPTIONS,
        )

    @override
    def bind_refresh(self, event: Dependency) -> Dependency:
        return self._bind_grid_update(super().bind_refresh(event))

    @override
    def get_result(self, state: CompareSessionState, *values: Any) -> Picture:
        label, is_blinded = values
        entries = state.require_grid().get_visible_entries(is_blinded).values()
        image = next((entry.image for entry in entries if entry.label == label), None)
        if not image:
            raise UserError("choose a picture for the right-hand side first")
        return Picture(f"{label}.png", image.convert("RGB"))

    def _bind_grid_update(self, event: Dependency) -> Dependency:
        """After `event`, render the grid and the pair selectors, and then the selected pair."""
        inputs = [self.session_state, self.blind_checkbox]
        outputs = [self.tile_grid, self.pair_panel, self.left_selector, self.right_selector]
        return event.success(_render_grid, inputs, outputs, **QUICK_EVENT_OPTIONS).success(**self._pair_event)

    def _render_pair(
        self, state: CompareSessionState, left_label: str, right_label: str, is_blinded: bool
    ) -> tuple[str, str] | Update:
        if state.grid is None:
            return gr.skip()
        images = {entry.label: entry.image for entry in state.grid.get_visible_entries(is_blinded).values()}
        left_image = images.get(left_label)
        right_image = images.get(right_label)
        if not left_image or not right_image:
            return gr.skip()
        return components.cache_preview_pair(self.image_slider, left_image.convert("RGB"), right_image.convert("RGB"))

    def _run_comparison(
        self,
        state: CompareSessionState,
        task_name: str,
        method_names: list[str],
        conditioning_path: str | None,
        output_paths: list[str] | None,
        is_blinded: bool,
        request: gr.Request,
    ) -> Iterator[str]:
        """Run the methods and score the uploaded outputs one by one, and yield the grid's HTML as it fills."""
        from benchmarks.cases import prepare_inputs, require_supplied_mask
        from benchmarks.evaluation.comparison import Comparison, ComparisonEntry

        state.attach_session(request)
        output_paths = output_paths or []
        with translate_user_errors():
            picture = read_picture(EXAMPLES[task_name][0], MAX_INPUT_SIZE) if state.is_new else state.require_picture()
            picture = picture.downsample_to(TASKS[task_name].max_input_size)
            conditioning_image = _read_conditioning_image(task_name, conditioning_path)
            if output_paths:
                require_supplied_mask(task_name, conditioning_image)
            producers = _create_producers(task_name, method_names, output_paths)
            comparison = Comparison(task_name, prepare_inputs(task_name, picture, conditioning_image))
        labels = [label for label, _ in producers]
        grid = ComparisonGrid(comparison, labels, method_count=len(producers) - len(output_paths))
        state.grid = grid
        for index, entry in grid.get_input_entries().items():
            self._cache_tile_image(grid, index, entry.image)
        for index, (label, producer) in enumerate(producers):
            if index == 0 or not is_blinded:  # The order in which blinded tiles fill would identify their methods.
                yield grid.render_html(is_blinded)
            entry = comparison.add_entry(label, producer)
            try:
                self._cache_tile_image(grid, index, entry.image)
            except OSError as error:
                entry = ComparisonEntry(entry.label, failure=Failure.from_error(error))
                comparison.entries[index] = entry
            for failure in (entry.failure, *entry.metric_failures.values()):
                if failure and failure.message != failure.summary:  # The page shows only the summary.
                    logger.error("Compare, task %s: %s", task_name, failure.message)
        yield grid.render_html(is_blinded)

    def _cache_tile_image(self, grid: ComparisonGrid, index: int, image: Image.Image | None) -> None:
        if image:
            grid.image_paths[index] = cache_download_file(self.download_target, "picture.png", encode_png(image))

    def _export_figure(self, file_format: str, state: CompareSessionState, is_blinded: bool) -> str:
        from benchmarks.reports.comparison_figure import render_comparison_figure

        entries = state.require_grid().get_visible_entries(is_blinded).values()
        row = [(entry.label, entry.image) for entry in entries if entry.image]
        content = render_comparison_figure([row], file_format)
        return cache_download_file(self.download_target, f"comparison.{file_format}", content)


def _read_conditioning_image(task_name: str, path: str | None) -> Picture | None:
    task = TASKS[task_name]
    if not task.conditioning or not path:
        return None
    return task.read_conditioning(components.refresh_file_expiry(path))


def _create_producers(
    task_name: str, method_names: Sequence[str], output_paths: Sequence[str]
) -> list[tuple[str, OutputProducer]]:
    """Return a label and a result producer for each method, in registry order, and then for each uploaded output."""
    from benchmarks.evaluation.comparison import MAX_ENTRIES, create_file_producer, create_method_producer

    producers = [
        (method.title, create_method_producer(MethodConfig(method, method.options()), partial(load_predictor, method)))
        for method in list_methods(task_name)
        if method.name in method_names
    ]
    for path in output_paths:
        producers.append((Path(path).stem, create_file_producer(task_name, components.refresh_file_expiry(path))))
    if not 0 < len(producers) <= MAX_ENTRIES:
        raise UserError(f"choose from 1 to {MAX_ENTRIES} methods and outputs, not {len(producers)}")
    return producers


def _build_method_choices(task_name: str) -> dict[str, Any]:
    """Return the method selector's `choices` and `value`. Reference filters start unselected."""
    methods = list_methods(task_name, *BUNDLED_ROLES)
    return {
        "choices": [(method.title, method.name) for method in methods],
        "value": [method.name for method in methods if method.role != "reference"],
    }


def _get_conditioning_label(task_name: str) -> str:
    return "Add a mask, in place of simulated damage" if TASKS[task_name].requires_mask else "Add a style reference"


def _switch_task(state: CompareSessionState, task_name: str) -> Updates:
    if state.is_example:  # An uploaded image stays, but an example gives way to the new task's first.
        state.picture = None
        state.is_evicted = False
    return (
        gr.update(**_build_method_choices(task_name)),
        [str(path) for path in EXAMPLES[task_name]],
        gr.update(label=_get_conditioning_label(task_name), visible=bool(TASKS[task_name].conditioning)),
        None,
    )


def _load_example(state: CompareSessionState, task_name: str, selection: gr.SelectData, request: gr.Request) -> None:
    state.attach_session(request)
    state.set_picture(read_picture(EXAMPLES[task_name][selection.index], MAX_INPUT_SIZE))
    state.is_example = True


def _render_grid(state: CompareSessionState, is_blinded: bool) -> Updates | Update:
    """Render the tiles, and select the first and last outputs as the pair, or the input and the only output."""
    if state.grid is None:
        return gr.skip()
    entries = state.grid.get_visible_entries(is_blinded)
    labels = [entry.label for index, entry in entries.items() if entry.image and index != CONDITIONING_INDEX]
    left_label = labels[1] if len(labels) > 2 else labels[0]
    return (
        state.grid.render_html(is_blinded),
        gr.update(visible=True),
        gr.update(choices=labels, value=left_label),
        gr.update(choices=labels, value=labels[-1]),
    )


def _create_study_from_comparison(state: CompareSessionState, secret: str, study_name: str | None) -> str:
    """Store the comparison as a study with one case, and return the HTML of its link for participants."""
    with translate_user_errors(), tempfile.TemporaryDirectory() as study_directory:
        store = authorize_owner(secret)
        comparison = state.require_grid().comparison
        files = comparison.export_files("case") | get_task_settings_files(comparison.task)
        for relative_path, content in files.items():
            write_file_atomically(Path(study_directory, relative_path), content)
        study = create_study(store, Path(study_directory), study_name or "")
    link = f'<a href="study/{study.address}" target="_blank">The link for participants</a>'
    return f'<p><span translate="no">{escape_text(study.name)}</span>: {link}</p>'
