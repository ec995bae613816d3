"""The Python names, commands, flags, choices and HTTP parameters that the docs show. Additions are allowed."""

import inspect
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import click
import httpx
import pytest

from models.methods import Method
from studio.cli import main

TASKS = "cut segment restore stylize"
PYTHON_NAMES = [
    "models.cut.formats:FORMATS",
    "models.cut.options:CutOptions",
    "models.errors:UserError",
    "models.methods:Method.load",
    "models.options:Options",
    "models.pictures:read_picture",
    "models.registry:find_method",
    "models.results:Rendered",
    "models.results:Result",
    *(f"models.{task}.methods:METHODS" for task in TASKS.split()),
    "benchmarks.published.tables:published_tables",
    "benchmarks.published.checks:checks",
    "benchmarks.published.checks:mismatches",
]
RUNNABLE_MODULES = [
    "benchmarks.crowd",
    "benchmarks.docs",
    "benchmarks.speed",
    "benchmarks.study_load",
    "benchmarks.subject",
    "training.presets",
]

STYLE_PRESETS = "wax-dye nitik ikat blue-and-white brushwork pointillism"
STYLE_CHOICES = {
    "--preset": STYLE_PRESETS,
    **dict.fromkeys(("--background", "--animal", "--plant", "--geometric"), f"same {STYLE_PRESETS}"),
    "--tones": "auto kept swapped",
    "--grain": "bold fine",
    "--edges": "plain seamless",
    "--read-as": "auto picture map",
    "--method": "heritage patches palette colour-transfer pix2pix cyclegan diffusion",
}
# Command: {flag, or index of a positional argument: its choices}.
CHOICES = {
    "cut": {
        "--format": "png png-transparent svg svg-laser pdf dxf",
        "--preset": "classic fine bold blossom cloud lattice",
        "--symmetry": "none mirror flower-4 flower-6 flower-8",
        "--frame": "none round square",
        "--subject": "auto whole",
        "--method": "heritage unfinished paper1 s2wat-like stytr2-like pix2pix diffusion photo red-tint threshold",
    },
    "segment": {"--scheme": "motif structure", "--motifs": "png svg", "--method": "heritage segformer"},
    "restore": {"--method": "heritage repeats telea patchmatch pix2pix diffusion"},
    "stylize": STYLE_CHOICES,
    "pipeline": STYLE_CHOICES,
    "product": {
        "--product": "poster t-shirt phone-case",
        "--placing": "centre cover repeat",
        "--colour": "white cream indigo black red",
    },
    "compare": {"--task": TASKS},
    "bench": {
        0: "cut cut-ablation segment structure restore restore-ablation stylize stylize-maps stylize-ablation folders",
        "--task": TASKS,
        "--split": "val test",
    },
    "train": {
        0: "subject tracer cut paper1 s2wat-like stytr2-like pix2pix diffusion segment outliner segformer swin unet "
        "deeplab segnet restore restore-pix2pix restore-diffusion stylize stylize-pix2pix stylize-cyclegan "
        "stylize-diffusion joint",
        "--size": "compact paper",
    },
    "study create": {"--mode": "ranking expert"},
}
# Command: its flags that are not in CHOICES.
FLAGS = {
    "": "--version",
    "cut": "-o --out --style --correction --ornament --width-mm --min-width-mm --checkpoint --seed --steps",
    "segment": "-o --out --correction --checkpoint",
    "restore": "-o --out --mask --map --checkpoint",
    "stylize": "-o --out --style --class-style --strength --seed --variations --checkpoint",
    "pipeline": "-o --out --mask --style --strength --seed --checkpoint",
    "product": "-o --out --scale --preview",
    "compare": "-o --out --method --checkpoint --add --style --mask --hide-names",
    "bench": "-o --out --limit --row --method --checkpoint --add --minutes --steps --seeds --keep --cache",
    "train": "-o --out --minutes --steps --seed --checkpoint --without --preprocess --beside --push-to",
    "serve": "--host --port",
    "study create": "--name --method --settings --database",
    "study serve": "--host --port --database",
    "study export": "-o --out --database",
    "study settings": "--set --database",
    "study list": "--database",
    "study forget": "--database",
    "study delete": "--yes --database",
    "study secret": "",
    "study score": "-o --out --report --expert",
}

STYLE_OPTIONS = "preset strength seed tones grain edges read_as background animal plant geometric"
# Clients may pass these by position, so a new parameter goes at the end.
ENDPOINT_PARAMETERS = {
    "/cut": "picture format style correction method preset ornament symmetry frame subject width_mm min_width_mm "
    "seed steps detail points",
    "/segment": "picture format correction method scheme",
    "/restore": "picture mask format method",
    "/stylize": f"picture style background_style animal_style plant_style geometric_style method {STYLE_OPTIONS}",
    "/pipeline": f"picture mask style method {STYLE_OPTIONS}",
}


def get_parameters(command_path):
    """Return a command's click parameters: options by each of their flags, and arguments by index."""
    command = main
    for name in command_path.split():
        command = command.get_command(click.Context(command), name)
        assert command is not None, f"heritage {command_path} does not exist"
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    return dict(enumerate(arguments)) | {flag: parameter for parameter in command.params for flag in parameter.opts}


@pytest.mark.parametrize("name", PYTHON_NAMES)
def test_python_name_exists(name):
    assert resolve_name(name)


def test_method_keeps_constructor_parameters():
    parameters = list(inspect.signature(Method).parameters)
    assert parameters[:6] == ["task", "name", "title", "provenance", "options", "factory"]
    assert {"weights", "role"} <= set(parameters)


@pytest.mark.parametrize("name", RUNNABLE_MODULES)
def test_module_has_entry_point(name):
    assert 'if __name__ == "__main__":' in Path(find_spec(name).origin).read_text(encoding="utf-8")


@pytest.mark.parametrize("command_path", FLAGS)
def test_command_keeps_flags(command_path):
    assert set(FLAGS[command_path].split()) <= set(get_parameters(command_path))


@pytest.mark.parametrize("command_path", CHOICES)
def test_command_keeps_choices(command_path):
    parameters = get_parameters(command_path)
    for key, expected in CHOICES[command_path].items():
        assert set(expected.split()) <= set(parameters[key].type.choices)


@pytest.mark.parametrize("endpoint", ENDPOINT_PARAMETERS)
def test_endpoint_keeps_parameter_order(endpoint, studio_url):
    description = httpx.get(f"{studio_url.rstrip('/')}/gradio_api/info", timeout=120).json()["named_endpoints"][
        endpoint
    ]
    names = [parameter["parameter_name"] for parameter in description["parameters"]]
    expected = ENDPOINT_PARAMETERS[endpoint].split()
    assert names[: len(expected)] == expected
    assert len(description["returns"]) == 2
