"""The base class of tabs that process an image, and the event wiring that sends a result from one tab to another."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import gradio as gr
from gradio.components import Component
from gradio.events import Dependency

from models.pictures import Picture, read_picture
from studio.examples import EXAMPLES
from studio.web import components
from studio.web.components import QUICK_EVENT_OPTIONS, Update, Updates
from studio.web.handlers import MODEL_EVENT_OPTIONS, PRIVATE_EVENT_OPTIONS, translate_user_errors
from studio.web.sessions import SessionState


class ImageTab[StateT: SessionState = Any](ABC):
    """A tab with three columns: input, result and controls.

    One instance serves every session, so all per-session data is in the `StateT` that handlers take first.
    """

    name: ClassVar[str]
    """The tab's id, the prefix of its element ids, and its key in `EXAMPLES`."""
    title: ClassVar[str]
    upload_label: ClassVar[str] = "Your pattern"
    send_label: ClassVar[str] = "Send the result to"
    max_input_size: ClassVar[int | None] = None
    """The longer side, in pixels, to which an input is downsampled. None keeps the full size."""
    can_send_result: ClassVar[bool] = True

    refresh_event: dict[str, Any]
    """The listener arguments of the event that renders the result column. `bind_events` must set it."""
    result_inputs: list[Component] | None = None
    """The inputs of `get_result`, if they differ from those of `refresh_event`."""

    def __init__(self, initial_state: StateT) -> None:
        with gr.Tab(self.title, id=self.name) as self.tab, gr.Row(elem_classes="image-tab"):
            with gr.Column(elem_classes="input-column"):
                self.session_state = gr.State(initial_state)
                # A handler that loads an input assigns a new random token, whose change event refreshes the tab.
                self.refresh_token = gr.State("", render=False)  # `connect_tabs` renders it.
                self.build_input_panel()
            with gr.Column(elem_id=f"{self.name}-stage", elem_classes="result-column"):
                self.build_result_panel()
                self.download_target = components.create_download_target()
                self.send_selector = gr.Radio(
                    label=self.send_label, visible=False, elem_id=f"{self.name}-send", elem_classes="send-targets"
                )
            with gr.Column(elem_classes="control-column"):
                self.build_controls()
        self.bind_events()
        self.bind_refresh(components.bind_upload(self.input_upload, self._handle_upload, self.session_state))
        self.bind_refresh(self.refresh_token.change(lambda: None, **QUICK_EVENT_OPTIONS))

    def build_input_panel(self) -> None:
        self.input_upload = components.create_drop_zone(self.upload_label, f"{self.name}-upload")
        self.example_strip = components.create_example_strip(self.name, f"{self.name}-examples")

    @abstractmethod
    def build_result_panel(self) -> None:
        """Create the components of the result column."""

    @abstractmethod
    def build_controls(self) -> None:
        """Create the components of the control column."""

    @abstractmethod
    def bind_events(self) -> None:
        """Set `refresh_event`, and register the tab's event listeners."""

    def get_result(self, state: StateT, *values: Any) -> Picture:
        """Return the image to send to another tab. `values` are those of the inputs after the session state."""
        raise NotImplementedError

    def bind_refresh(self, event: Dependency) -> Dependency:
        """Render the result column whenever `event` succeeds, and return the last event of that chain."""
        return event.success(**self.refresh_event)

    def build_event_options(
        self,
        handler: Callable[..., object],
        inputs: Sequence[Component],
        outputs: Sequence[Component | gr.Column],
        progress_on: Component | Sequence[Component] | None = None,
    ) -> dict[str, Any]:
        """Return listener arguments that call `handler(state, *inputs)` in the model queue.

        Of the triggers that arrive while it runs, only the last is processed. The progress indicator covers
        `progress_on`, or is hidden if that is None.
        """
        return {
            "fn": handler,
            "inputs": [self.session_state, *inputs],
            "outputs": list(outputs),
            "show_progress": "hidden" if progress_on is None else "full",
            "show_progress_on": progress_on,
            "trigger_mode": "always_last",
            **MODEL_EVENT_OPTIONS,
            **PRIVATE_EVENT_OPTIONS,
        }

    def bind_examples(self, open_trigger: Callable[..., Dependency] | None = None) -> None:
        """Load an example when it is selected, and the first on `open_trigger`, which defaults to selecting the tab."""
        self.bind_refresh(self.example_strip.select(self._handle_example, self.session_state, **QUICK_EVENT_OPTIONS))
        open_trigger = open_trigger or self.tab.select
        open_trigger(self._handle_open, self.session_state, self.refresh_token, **QUICK_EVENT_OPTIONS)

    def load_example(self, index: int) -> Picture:
        return read_picture(EXAMPLES[self.name][index], self.max_input_size)

    def select_example(self, state: StateT, index: int) -> None:
        state.set_picture(self.load_example(index))

    def _handle_open(self, state: StateT, request: gr.Request) -> str | Update:
        if not state.is_new:  # A refresh would discard unapplied brush strokes.
            return gr.skip()
        state.attach_session(request)
        self.select_example(state, 0)
        return _create_refresh_token()

    def _handle_example(self, state: StateT, selection: gr.SelectData, request: gr.Request) -> None:
        state.attach_session(request)
        self.select_example(state, selection.index)

    def _handle_upload(self, state: StateT, path: str | None, request: gr.Request) -> None:
        if path:
            state.attach_session(request)
            with translate_user_errors():
                state.set_picture(read_picture(path, self.max_input_size))


def connect_tabs(image_tabs: Sequence[ImageTab], tab_group: gr.Tabs) -> None:
    """Let each of `image_tabs` that has a result send it to any other, and switch `tab_group` to the recipient."""
    for source in image_tabs:
        # Inside a tab that has not been opened, any update of a state, even a skipped one, would fire its change event.
        source.refresh_token.render()
        if source.can_send_result:
            _bind_send_selector(source, [tab for tab in image_tabs if tab is not source], tab_group)


def _bind_send_selector(source: ImageTab, targets: Sequence[ImageTab], tab_group: gr.Tabs) -> None:
    def send_result(request: gr.Request, target_name: str | None, *values: Any) -> Updates | Update:
        if not target_name:
            return gr.skip()
        target_states = values[: len(targets)]
        result_values = values[len(targets) :]
        with translate_user_errors():
            picture = source.get_result(*result_values)
        for target, state in zip(targets, target_states, strict=True):
            if target.name == target_name:
                state.attach_session(request)
                state.set_picture(picture.downsample_to(target.max_input_size))
        refresh_tokens = [_create_refresh_token() if target.name == target_name else gr.skip() for target in targets]
        return gr.Tabs(selected=target_name), *refresh_tokens

    selector = source.send_selector
    selector.choices = [(target.title, target.name) for target in targets]
    selector.visible = True
    result_inputs = source.result_inputs or source.refresh_event["inputs"]
    event = selector.input(
        send_result,
        [selector, *(target.session_state for target in targets), *result_inputs],
        [tab_group, *(target.refresh_token for target in targets)],
        **MODEL_EVENT_OPTIONS,
        **PRIVATE_EVENT_OPTIONS,
    )
    event.then(None, None, selector, js="() => null")  # Clear it, so that the same target can be chosen again.


def _create_refresh_token() -> str:
    return uuid.uuid4().hex
