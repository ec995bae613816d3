"""The Study tab. Every handler is callable over HTTP, so each owner handler calls `authorize_owner` itself."""

import html
from typing import TYPE_CHECKING, Any

import gradio as gr

from models.registry import list_methods
from studio.study.auth import authorize_owner, get_shared_store
from studio.study.demo import ensure_demo_study
from studio.study.design import MODES, Study
from studio.study.zip_import import create_study_from_zip
from studio.web.handlers import MODEL_EVENT_OPTIONS, PRIVATE_EVENT_OPTIONS, translate_user_errors
from studio.web.markup import escape_template

if TYPE_CHECKING:
    from studio.study.results import StudyResults

INTRODUCTION = """### Which cut is better? Ask people, blind.
Participants rank each method's picture on eight criteria, without knowing which is whose. Experts score them from 1
to 5. The demo compares four settings of our paper-cut on two pictures, and takes about three minutes."""
ARCHIVE_HELP = """A ZIP file with the folders content, style and methods/NAME, whose pictures pair by name.
cases.csv may give categories, and study.toml the criteria, consent text and completion code."""
CHART_COUNT = 2
# The export uses the owner API, because a Gradio file is readable by anyone who has its URL.
DOWNLOAD_EXPORT_JS = """async (secret, name) => {
    const response = await fetch(`owner/studies/${encodeURIComponent(name)}/export`,
                                 {headers: {Authorization: `Bearer ${secret.trim()}`}});
    if (!response.ok) return alert((await response.json()).detail);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), {href, download: `${name}.zip`}).click();
}"""


def add_study_tab() -> None:
    gr.Markdown(INTRODUCTION)
    demo_button = gr.Button("Try the demo study", variant="primary", elem_id="demo")
    demo_frame = gr.HTML(padding=False)
    demo_button.click(_start_demo, None, [demo_frame, demo_button], **MODEL_EVENT_OPTIONS, **PRIVATE_EVENT_OPTIONS)
    with gr.Accordion("For the owner: results, exports and new studies", open=False):
        OwnerPanel().bind_events()


class OwnerPanel:
    """The secret's input, and the controls that unlocking reveals: study creation, results and export."""

    def __init__(self) -> None:
        with gr.Row(elem_classes="along"):
            self.secret_input = gr.Textbox(
                label="Owner's secret", info="The command heritage study secret shows it.", type="password", scale=4
            )
            self.unlock_button = gr.Button("Unlock")
        with gr.Column(visible=False) as self.controls:
            self._build_creation_form()
            self._build_results_view()

    def _build_creation_form(self) -> None:
        with gr.Accordion("New study", open=False):
            gr.Markdown(ARCHIVE_HELP)
            self.archive_input = gr.File(label="ZIP file", height=112, elem_id="archive")
            self.name_input = gr.Textbox(label="Name")
            self.mode_input = gr.Radio([(mode.capitalize(), mode) for mode in MODES], value=MODES[0], label="Mode")
            method_choices = [(method.title, method.name) for method in list_methods("cut")]
            self.methods_input = gr.CheckboxGroup(method_choices, label="Also run")
            self.create_button = gr.Button("Create")

    def _build_results_view(self) -> None:
        with gr.Row(elem_classes="along"):
            self.study_dropdown = gr.Dropdown(label="Study", allow_custom_value=True, scale=2)
            self.refresh_button = gr.Button("Refresh")
            self.export_button = gr.Button("Download everything")
        self.result_outputs = [
            gr.HTML(padding=False, elem_id="summary"),
            *(gr.Plot(show_label=False, visible=False) for _ in range(CHART_COUNT)),
            gr.HTML(padding=False, elem_id="tables", elem_classes="tables"),
        ]

    def bind_events(self) -> None:
        unlock_event = gr.on(
            [self.unlock_button.click, self.secret_input.submit],
            _unlock_controls,
            self.secret_input,
            [self.controls, self.study_dropdown],
            **PRIVATE_EVENT_OPTIONS,
        )
        create_event = self.create_button.click(
            _create_study,
            [self.secret_input, self.archive_input, self.name_input, self.mode_input, self.methods_input],
            self.study_dropdown,
            **MODEL_EVENT_OPTIONS,
            **PRIVATE_EVENT_OPTIONS,
        )
        study_inputs = [self.secret_input, self.study_dropdown]
        triggers = (unlock_event.success, create_event.success, self.study_dropdown.input, self.refresh_button.click)
        for trigger in triggers:
            trigger(_render_results, study_inputs, self.result_outputs, **PRIVATE_EVENT_OPTIONS)
        self.export_button.click(None, study_inputs, js=DOWNLOAD_EXPORT_JS, **PRIVATE_EVENT_OPTIONS)


def _start_demo() -> tuple[str, Any]:
    with translate_user_errors():
        study = ensure_demo_study(get_shared_store())
    link = _format_link(study, "Open it in a window of its own")
    frame = f'<iframe id="demo-study" title="Demo study" src="study/{study.address}"></iframe>'
    return f"<p>{link}</p>{frame}", gr.update(visible=False)


def _unlock_controls(secret: str) -> tuple[Any, Any]:
    with translate_user_errors():
        names = [study.name for study in authorize_owner(secret).list_studies()]
    return gr.update(visible=True), gr.update(choices=names, value=names[0] if names else None)


def _create_study(secret: str, archive_path: str | None, name: str, mode: str, method_names: list[str]) -> Any:
    with translate_user_errors():
        store = authorize_owner(secret)
        if not archive_path:
            raise gr.Error("Add a ZIP file first.", print_exception=False)
        new_study = create_study_from_zip(store, archive_path, name or "", mode, method_names)
    return gr.update(choices=[study.name for study in store.list_studies()], value=new_study.name)


def _render_results(secret: str, study_name: str | None) -> tuple[Any, ...]:
    """Return the values of `OwnerPanel.result_outputs`. The local imports would slow the server's start."""
    from benchmarks.ranking.charts import plot_scores
    from studio.study.results import load_results

    chart_updates = [gr.update(visible=False)] * CHART_COUNT
    with translate_user_errors():
        store = authorize_owner(secret)
        if not study_name:
            return "<p>There is no study yet.</p>", *chart_updates, ""
        study = store.get_study(study_name)
        results = load_results(store, study)
    if results.analysis:
        chart_updates = [gr.update(value=chart, visible=True) for chart in plot_scores(results.analysis)]
    return _render_summary(study, results), *chart_updates, _render_tables(study, results)


def _render_summary(study: Study, results: StudyResults) -> str:
    code = html.escape(study.settings.completion_code)
    link = _format_link(study, "The link for participants")
    summary = f"<p>{link} Completion code: <code>{code}</code></p><p>{results.validity}</p>"
    if results.analysis_error:
        summary += f"<p>{html.escape(results.analysis_error)}</p>"
    return escape_template(summary)


def _render_tables(study: Study, results: StudyResults) -> str:
    from benchmarks.ranking.tables import build_tables
    from benchmarks.table_formats import Table, to_html

    tables = build_tables(results.analysis) if results.analysis else []
    comments = results.participants[results.participants["comment"].fillna("") != ""][["participant", "comment"]]
    if len(comments):
        tables.append(Table("Comments", comments.rename(columns=str.capitalize)))
    untranslated_texts = {*study.methods, *(case.category for case in study.cases), *comments["comment"]}
    return escape_template(to_html(tables, untranslated_texts))


def _format_link(study: Study, text: str) -> str:
    return f'<a href="study/{study.address}" target="_blank">{text}</a>'
