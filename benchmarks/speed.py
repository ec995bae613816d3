"""Time each task through each interface: `python -m benchmarks.speed PICTURES [--task cut]`. Needs the dev extra.

Times are given in U, a float32 pass of VGG16's features over 512 x 512 px, timed in the same run.
"""

import multiprocessing
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from benchmarks.subprocesses import CLI_PATH, MemoryMonitor, start_server
from benchmarks.timing import describe_hardware, measure_unit_seconds, time_call
from models.methods import Task
from models.pictures import list_image_files, read_picture
from models.predictors import Predictor
from models.registry import TASKS, find_method
from models.restore.synthetic_damage import simulate_damage

DEFAULT_SIZES_PX = (256, 1024, 4096)
IMAGES_PER_SIZE = 2
EXTRA_IMAGES_AT_SMALLEST_SIZE = 2
"""One for the cold start, and one more warm run."""
MAX_REPEATED_SIZE_PX = 2048
"""A larger size is timed on a single image."""
SOURCE_INDEX_STRIDE = 37
"""Spreads the sampled images over the source directory."""
DAMAGE_SIMULATION_SIZE_PX = 1024
JPEG_QUALITY = 92
HELP_REPEAT_COUNT = 3
BROWSER_TIMEOUT_MS = 300_000
MASK_DIRECTORY_NAME = "masks"
TASKS_WITH_FORMAT_FLAG = ("cut",)
"""The other commands always write their task's default format."""
HAS_NEW_IMAGE_JS = """([selector, previousUrl]) => {
    const image = [...document.querySelectorAll(selector + ' img')].at(-1);
    return image && image.src != previousUrl && image.complete;
}"""

type PathsBySize = dict[int, list[Path]]
"""Square input images, by side length in pixels."""


class Timing(NamedTuple):
    cold_seconds: float
    """From no running process to the first result, at the smallest size."""
    warm_seconds: dict[int, float]
    """The median for each size."""
    peak_bytes: int


def time_python_api(task: Task[Any], image_paths: PathsBySize) -> Timing:
    """Time reading, inference and encoding in a new Python process."""
    with MemoryMonitor() as memory, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        memory.track_process(pool.submit(os.getpid).result())
        return _time_runs(lambda path: pool.submit(_run_default_method, task.name, path).result(), image_paths, memory)


def time_command(task: Task[Any], image_paths: PathsBySize) -> Timing:
    """Time the command on the whole directory. A warm time is the interval between two result lines."""
    directory = image_paths[min(image_paths)][0].parent
    arguments = [CLI_PATH, task.name, str(directory), "-o", str(directory / task.name)]
    if task.name in TASKS_WITH_FORMAT_FLAG:
        arguments.append(f"--format={task.default_format}")
    if task.requires_mask:
        arguments.append(f"--mask={directory / MASK_DIRECTORY_NAME}")
    with MemoryMonitor() as memory, subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
        memory.track_process(process.pid)
        return _time_runs(lambda _: _wait_for_result_line(process), image_paths, memory)


def time_http_api(task: Task[Any], image_paths: PathsBySize) -> Timing:
    """Time upload, inference and download through `gradio_client`."""
    from gradio_client import Client, handle_file

    with _prepare_server() as (launch_server, memory):

        @cache
        def get_client() -> Client:
            return Client(launch_server(), verbose=False, analytics_enabled=False)

        def send_request(path: Path) -> None:
            paths = [path, _get_mask_path(path)] if task.requires_mask else [path]
            get_client().predict(*map(handle_file, paths), api_name=f"/{task.name}")

        return _time_runs(send_request, image_paths, memory)


def time_browser(task: Task[Any], image_paths: PathsBySize) -> Timing:
    """Time from selecting the file to displaying the result. The cold time includes the page and the tab's example."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, _prepare_server() as (launch_server, memory):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(BROWSER_TIMEOUT_MS)
        result_selector = f"#{task.name}-slider"

        def upload_image(path: Path) -> None:
            if page.url == "about:blank":
                page.goto(launch_server())
                page.get_by_role("tab", name=task.title).click()
                if task.requires_mask:
                    page.get_by_role("button", name="Use a mask file").click()
            previous_url = page.locator(f"{result_selector} img").last.get_attribute("src")
            page.locator(f"#{task.name}-upload input[type=file]").set_input_files(path)
            if task.requires_mask:
                page.locator(f"#{task.name}-brush .window svg[viewBox]").wait_for()
                page.locator(f"#{task.name}-mask input[type=file]").set_input_files(_get_mask_path(path))
            page.wait_for_function(HAS_NEW_IMAGE_JS, arg=[result_selector, previous_url])

        return _time_runs(upload_image, image_paths, memory)


INTERFACE_TIMERS = {
    "Python": time_python_api,
    "Command": time_command,
    "HTTP API": time_http_api,
    "Browser": time_browser,
}


@click.command()
@click.argument("directory", metavar="PICTURES", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--task", "task_names", type=click.Choice(list(TASKS)), multiple=True, default=list(TASKS))
@click.option(
    "--way", "interfaces", type=click.Choice(list(INTERFACE_TIMERS)), multiple=True, default=list(INTERFACE_TIMERS)
)
@click.option("--side", "sizes", type=click.IntRange(64), multiple=True, default=DEFAULT_SIZES_PX)
def main(directory: Path, task_names: tuple[str, ...], interfaces: tuple[str, ...], sizes: tuple[int, ...]) -> None:
    unit_seconds = measure_unit_seconds()
    run_silently = partial(subprocess.run, capture_output=True)
    help_seconds = min(time_call(run_silently, [CLI_PATH, "--help"]) for _ in range(HELP_REPEAT_COUNT))
    click.echo(
        f"U = {unit_seconds:.2f} s on {describe_hardware()}. "
        f"`heritage --help` takes {help_seconds / unit_seconds:.2f} U.\n"
    )
    rows = []
    with tempfile.TemporaryDirectory() as input_directory:
        image_paths = _write_inputs(list_image_files(directory), sorted(sizes), Path(input_directory))
        for task_name in task_names:
            for interface in interfaces:
                timing = INTERFACE_TIMERS[interface](TASKS[task_name], image_paths)
                rows.append(
                    {
                        "Job": task_name,
                        "Through": interface,
                        "Cold": timing.cold_seconds / unit_seconds,
                        **{f"{size:,} px": seconds / unit_seconds for size, seconds in timing.warm_seconds.items()},
                        "Peak, GB": timing.peak_bytes / 2**30,
                    }
                )
    click.echo(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".2f"))


def _time_runs(process_image: Callable[[Path], object], image_paths: PathsBySize, memory: MemoryMonitor) -> Timing:
    durations = {size: [time_call(process_image, path) for path in paths] for size, paths in image_paths.items()}
    cold_seconds = durations[min(durations)].pop(0)
    warm_seconds = {size: float(np.median(seconds)) for size, seconds in durations.items()}
    return Timing(cold_seconds, warm_seconds, memory.peak_bytes)


def _wait_for_result_line(process: subprocess.Popen[bytes]) -> None:
    """Read up to the next result's line. The command first prints a notice that it skips the mask directory."""
    for line in process.stdout or ():
        if not line.startswith(b"Skipped "):
            return
    raise click.ClickException(f"{process.args!r} ended before it had written every result")


@contextmanager
def _prepare_server() -> Iterator[tuple[Callable[[], str], MemoryMonitor]]:
    """Yield a function that starts the studio and returns its URL, so that a cold time can include the start."""
    with MemoryMonitor() as memory, ExitStack() as stack:

        def launch_server() -> str:
            process, url = stack.enter_context(start_server("serve"))
            memory.track_process(process.pid)
            return url

        yield launch_server, memory


def _get_mask_path(image_path: Path) -> Path:
    return image_path.parent / MASK_DIRECTORY_NAME / f"{image_path.stem}.png"


@cache
def _load_default_predictor(task_name: str) -> Predictor:
    return find_method(task_name).load()


def _run_default_method(task_name: str, path: Path) -> None:
    task = TASKS[task_name]
    picture = task.read_input(path)
    mask = task.read_conditioning(_get_mask_path(path)) if task.requires_mask else None
    result = _load_default_predictor(task_name)(picture, find_method(task_name).options(), mask)
    task.formats[task.default_format].write(result, picture)


def _count_images(size: int, smallest_size: int) -> int:
    if size > MAX_REPEATED_SIZE_PX:
        return 1
    return IMAGES_PER_SIZE + (EXTRA_IMAGES_AT_SMALLEST_SIZE if size == smallest_size else 0)


def _write_inputs(source_paths: Sequence[Path], sizes: Sequence[int], directory: Path) -> PathsBySize:
    """Write square JPEGs at the ascending `sizes`, each with a mask that covers about a tenth of it.

    Each comes from a different source image, because the predictors cache their recent inputs.
    """
    (directory / MASK_DIRECTORY_NAME).mkdir()
    image_paths = {
        size: [directory / f"{size:05d}-{index}.jpg" for index in range(_count_images(size, sizes[0]))]
        for size in sizes
    }
    sized_paths = [(size, path) for size, paths in image_paths.items() for path in paths]
    for index, (size, path) in enumerate(sized_paths):
        source = read_picture(source_paths[SOURCE_INDEX_STRIDE * index % len(source_paths)])
        ImageOps.fit(source.rgb, (size, size), Image.Resampling.BICUBIC).save(path, quality=JPEG_QUALITY)
        _, mask = simulate_damage(read_picture(path, DAMAGE_SIMULATION_SIZE_PX), np.random.default_rng(index))
        mask.view.convert("1").resize((size, size)).save(_get_mask_path(path))
    return image_paths


if __name__ == "__main__":
    main()
