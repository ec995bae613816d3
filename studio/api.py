"""The HTTP API: one named Gradio endpoint for each task, and one for the combined pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from inspect import Parameter, Signature
from typing import Any

import gradio as gr
from gradio.components import Component

from models.cut.methods import get_selection_arguments
from models.cut.selection.prompts import Prompt, parse_prompts
from models.errors import UserError
from models.methods import Task
from models.pictures import Picture, read_picture
from models.registry import BUNDLED_ROLES, TASKS, find_method, list_methods, resolve_method_config
from models.segment.label_schemes import MOTIF
from studio.web.controls import create_task_control
from studio.web.downloads import Download, export_result, export_stages
from studio.web.handlers import MODEL_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.model_cache import load_predictor

LABEL_PARAMETERS = ("mask", "correction")
"""These images are read at full size, because resampling would blend their labels."""
APPENDED_OPTIONS = ("detail",)
"""These follow the options of every method, including the baselines', whose positions were released earlier."""
CLASS_STYLE_PARAMETERS = {f"{class_name}_style": class_name for class_name in MOTIF.classes}

type Report = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class EndpointRequest:
    task: Task[Any]
    method_name: str
    option_values: Mapping[str, Any]
    format_name: str
    picture: Picture
    images: Mapping[str, Picture]
    """The other uploaded images, by parameter name."""
    prompts: tuple[Prompt, ...] = ()


def add_endpoints() -> None:
    """Register the endpoints in the current `gr.Blocks`. Clients pass parameters by position, so keep their order."""
    with gr.Group(visible=False):
        _add_endpoint(
            "cut",
            TASKS["cut"],
            "Turn a picture into a paper-cut. Returns the file, and a report measured on its geometry.",
            {
                "format": _create_format_control(TASKS["cut"]),
                "style": gr.File(label="Style reference"),
                "correction": gr.File(label="Correction"),
            },
            appended_inputs={"points": gr.JSON(label="Points")},
        )
        _add_endpoint(
            "segment",
            TASKS["segment"],
            "Find a pattern's motifs. Returns the class mask, or a ZIP file of the motifs as png or svg; "
            "and the areas.",
            {"format": _create_format_control(TASKS["segment"]), "correction": gr.File(label="Correction")},
        )
        _add_endpoint(
            "restore",
            TASKS["restore"],
            "Repair a pattern where the mask is white. Returns the lossless result or the map of the repair, "
            "and a report.",
            {"mask": gr.File(label="Mask"), "format": _create_format_control(TASKS["restore"])},
        )
        _add_endpoint(
            "stylize",
            TASKS["stylize"],
            "Redraw a pattern or a label map in a reference's or a preset's material. "
            "Returns a PNG file, and its size.",
            {"style": gr.File(label="Reference"), **{name: gr.File() for name in CLASS_STYLE_PARAMETERS}},
        )
        _add_endpoint(
            "pipeline",
            TASKS["stylize"],
            "Segment, restore and restyle a damaged pattern. Returns a ZIP file of the three stages, "
            "and a line on each.",
            {"mask": gr.File(label="Mask"), "style": gr.File(label="Reference")},
            handle_request=_run_pipeline,
        )


def _create_format_control(task: Task[Any]) -> gr.Radio:
    return gr.Radio(list(task.formats), value=task.default_format, label="Format")


def _run_method(request: EndpointRequest) -> tuple[Download, Report]:
    task = request.task
    config = resolve_method_config(find_method(task.name, request.method_name), request.option_values)
    class_styles = {
        class_name: request.images[name]
        for name, class_name in CLASS_STYLE_PARAMETERS.items()
        if name in request.images
    }
    correction = request.images.get("correction")
    if request.prompts:
        correction_arguments = get_selection_arguments(config.method, correction, request.prompts)
    else:
        correction_arguments = config.method.get_correction_arguments(correction or class_styles)
    predictor = load_predictor(config.method)
    result = predictor(request.picture, config.options, request.images.get(task.conditioning), *correction_arguments)
    return export_result(request.picture, result, task.formats[request.format_name]), asdict(result.report)


def _run_pipeline(request: EndpointRequest) -> tuple[Download, Report]:
    from models.combined_pipeline import run_combined_pipeline  # It imports PyTorch, which the first page can skip.

    config = resolve_method_config(find_method("stylize", request.method_name), request.option_values)
    style = request.images.get("style")
    stages = list(
        run_combined_pipeline(
            request.picture,
            request.images.get("mask"),
            load_segmenter=lambda: load_predictor(find_method("segment")),
            load_restorer=lambda: load_predictor(find_method("restore")),
            stylize_picture=lambda picture: load_predictor(config.method)(picture, config.options, style),
        )
    )
    return export_stages(request.picture.name, stages), {stage.name: stage.summary for stage in stages}


def _add_endpoint(
    api_name: str,
    task: Task[Any],
    description: str,
    task_inputs: Mapping[str, Component],
    handle_request: Callable[[EndpointRequest], tuple[Download, Report]] = _run_method,
    appended_inputs: Mapping[str, Component] | None = None,
) -> None:
    """Register an endpoint that takes `picture`, `task_inputs`, `method`, the options and `appended_inputs`."""
    methods = list_methods(task.name, *BUNDLED_ROLES)
    method_names = [method.name for method in methods]
    option_names = list(dict.fromkeys(name for method in methods for name in method.options.describe_fields()))
    option_names.sort(key=lambda name: name in APPENDED_OPTIONS)
    image_names = [name for name, component in task_inputs.items() if isinstance(component, gr.File)]
    inputs: dict[str, Component] = {
        "picture": gr.File(label="Picture"),
        **task_inputs,
        "method": gr.Radio(method_names, value=method_names[0], label="Method"),
        **{name: create_task_control(task.name, name, allow_slider=False, elem_id=None) for name in option_names},
        **(appended_inputs or {}),
    }
    file_output = gr.File(label="Result")
    report_output = gr.JSON(label="Report")

    def run_endpoint(*values: Any) -> tuple[str, Report]:
        arguments = dict(zip(inputs, values, strict=True))
        with translate_user_errors():
            if not arguments["picture"]:
                raise UserError("the parameter picture is empty: no picture was sent")
            request = EndpointRequest(
                task=task,
                method_name=arguments["method"] or method_names[0],
                option_values={name: arguments[name] for name in option_names},
                format_name=arguments.get("format") or task.default_format,
                picture=task.read_input(arguments["picture"]),
                images={name: _read_image(task, name, arguments[name]) for name in image_names if arguments[name]},
                prompts=_parse_points(arguments.get("points")),
            )
            download, report = handle_request(request)
        return cache_download_file(file_output, download.name, download.content), report

    # Gradio publishes the description, parameter names and defaults that it finds on the function.
    run_endpoint.__doc__ = description
    run_endpoint.__signature__ = _build_signature(inputs)  # type: ignore[attr-defined]
    gr.Button().click(
        run_endpoint, list(inputs.values()), [file_output, report_output], api_name=api_name, **MODEL_EVENT_OPTIONS
    )


def _parse_points(value: object) -> tuple[Prompt, ...]:
    """Parse the JSON value of `points`: one string, or a list whose items are strings or lists of coordinates."""
    if value is None or value == "":
        return ()
    items = value if isinstance(value, list) else [value]
    return parse_prompts([",".join(map(str, item)) if isinstance(item, list) else str(item) for item in items])


def _read_image(task: Task[Any], parameter_name: str, path: str) -> Picture:
    return read_picture(path, None if parameter_name in LABEL_PARAMETERS else task.max_conditioning_size)


def _build_signature(inputs: Mapping[str, Component]) -> Signature:
    """Return a signature in which `picture` is required, and the other inputs default to their component's value."""
    parameters = []
    for name, component in inputs.items():
        default = Parameter.empty if name == "picture" else component.value
        parameters.append(Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default))
    return Signature(parameters)
