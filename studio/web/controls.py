"""Gradio input controls, generated from the fields of the `Options` classes."""

from collections.abc import Callable, Iterable
from typing import Any

import gradio as gr
from gradio.events import Dependency

from models.options import OptionSpec
from models.registry import get_task_options

type Control = gr.Radio | gr.Slider | gr.Number

MAX_SLIDER_STEPS = 100
"""An option with more steps gets a number box."""
HYPHENATED_CHOICES = ("wax-dye", "blue-and-white", "t-shirt")
"""These keep their hyphens in labels."""


def create_task_control(task: str, name: str, **kwargs: Any) -> Control:
    """Create the control for the option `name` of `task`. Its element id defaults to `TASK-NAME`."""
    spec, default = get_task_options(task)[name]
    kwargs.setdefault("elem_id", f"{task}-{name}")
    return create_control(name, spec, default, **kwargs)


def create_control(name: str, spec: OptionSpec, default: object, allow_slider: bool = True, **kwargs: Any) -> Control:
    """Create radio buttons for an option with choices, and a slider or a number box for one with limits.

    Args:
        name: The default element id.
        allow_slider: False gives a number box whatever the number of steps.
        kwargs: Further arguments of the Gradio component.
    """
    arguments: dict[str, Any] = {"value": default, "label": spec.label, "info": spec.help, "elem_id": name} | kwargs
    if spec.limits is None:
        return gr.Radio([(_format_choice_label(choice), choice) for choice in spec.choices], **arguments)
    minimum, maximum = spec.limits
    if not allow_slider or (maximum - minimum) / spec.step > MAX_SLIDER_STEPS:
        return gr.Number(step=spec.step, min_width=120, **arguments)
    # assets/slider-validation.js selects this class.
    return gr.Slider(minimum, maximum, step=spec.step, buttons=[], elem_classes="option-slider", **arguments)


def get_commit_events(controls: Iterable[Control]) -> list[Callable[..., Dependency]]:
    """Return the events that commit a value: blur or Enter for a number box, and any change for other controls."""
    events: list[Callable[..., Dependency]] = []
    for control in controls:
        events += [control.blur, control.submit] if isinstance(control, gr.Number) else [control.change]
    return events


def _format_choice_label(choice: str) -> str:
    return (choice if choice in HYPHENATED_CHOICES else choice.replace("-", " ")).capitalize()
