"""Shared fixtures: examples, the command runner, distributed launchers, servers, databases and the browser."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from hypothesis import HealthCheck, settings
from PIL import ExifTags, Image, ImageOps
from playwright.sync_api import expect, sync_playwright

from benchmarks.subprocesses import CLI_PATH, start_server
from models.pictures import read_picture
from models.registry import find_method
from studio.cli import main
from studio.examples import EXAMPLES

settings.register_profile(
    "seeded", derandomize=True, max_examples=25, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
TIMEOUT_MS = 120_000
LAUNCH_TIMEOUT_SECONDS = 400
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def examples_directory():
    return Path(__file__).parents[1] / "studio" / "examples"


@pytest.fixture(scope="session")
def cut_pipeline():
    return find_method("cut").load()


@pytest.fixture(scope="session")
def horse(examples_directory):
    return read_picture(examples_directory / "horse.png")


@pytest.fixture(scope="session")
def horse_cut(cut_pipeline, horse):
    return cut_pipeline(horse)


@pytest.fixture(scope="session")
def cli_path():
    return CLI_PATH


@pytest.fixture(scope="session")
def run_cli():
    """Run the command in this process, and check its exit status."""

    def invoke_command(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke_command


@pytest.fixture(scope="session")
def read_launcher():
    """Return the `accelerate launch` prefix of the training command in docs/training.md, set for loopback."""

    def read_launch_command(machine_count):
        text = (Path(__file__).parents[1] / "docs/training.md").read_text(encoding="utf-8").replace("\\\n", "")
        one_machine, two_machines = re.findall(r"^(accelerate launch .*) heritage train ", text, re.MULTILINE)
        with socket.create_server(("127.0.0.1", 0)) as server:
            free_port = server.getsockname()[1]
        launcher = {1: one_machine, 2: two_machines}[machine_count]
        return launcher.replace("HOST", "127.0.0.1").replace("29500", str(free_port))

    return read_launch_command


@pytest.fixture(scope="session")
def run_launchers(tmp_path_factory):
    """Run `heritage` under each `(launcher, arguments)` pair at once, and return the completed processes."""

    def run_concurrently(*launches):
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CUDA_VISIBLE_DEVICES": "",
            "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),  # Loopback.
        }
        if sys.platform == "darwin":
            environment["ACCELERATE_USE_CPU"] = "true"
        log_directory = tmp_path_factory.mktemp("launch")
        processes = {}
        with ExitStack() as stack:
            for index, (launcher, arguments) in enumerate(launches):
                log_path = log_directory / f"{index}.log"
                command_line = [*shlex.split(launcher), "heritage", *map(str, arguments)]
                log = stack.enter_context(log_path.open("wb"))
                process = stack.enter_context(subprocess.Popen(command_line, env=environment, stdout=log, stderr=log))
                stack.callback(process.terminate)
                processes[log_path] = process
            return [
                subprocess.CompletedProcess(process.args, process.wait(LAUNCH_TIMEOUT_SECONDS), log_path.read_text())
                for log_path, process in processes.items()
            ]

    return run_concurrently


@pytest.fixture(scope="session")
def run_distributed(read_launcher, run_launchers):
    """Run `heritage` under the documented launcher for one machine, and return its output."""

    def launch_command(*arguments):
        (result,) = run_launchers((read_launcher(machine_count=1), arguments))
        assert result.returncode == 0, result.stdout
        return result.stdout

    return launch_command


@pytest.fixture(scope="session")
def dataset_directory(tmp_path_factory, horse, horse_cut, examples_directory):
    """A training data set: four photos with their masks, four paper-cuts and four batik images."""
    root = tmp_path_factory.mktemp("data")
    for directory in ("photos/images", "photos/masks", "papercut", "batik"):
        (root / directory).mkdir(parents=True)
    for index, batik_path in enumerate(EXAMPLES["restore"]):
        image = horse.rgb.rotate(6 * index, fillcolor="white")
        ImageOps.colorize(image.convert("L"), "sienna", "skyblue").save(root / f"photos/images/{index}.jpg")
        ImageOps.invert(image).save(root / f"photos/masks/{index}.png")
        horse_cut.render_preview((4, 3)).reduce(2).save(root / f"papercut/{index}.png")
        shutil.copy(batik_path, root / "batik")
    return root


@pytest.fixture(scope="session")
def studio_url(isolated_data_directory):
    with start_server("serve") as (_, url):
        yield url


@pytest.fixture(scope="session", autouse=True)
def isolated_data_directory(tmp_path_factory):
    """Isolate tests from the user's studies and output records, and make them use the bundled weights."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERITAGE_DATA", str(tmp_path_factory.mktemp("data-directory")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        for variable in ("HERITAGE_DATABASE", "HERITAGE_OWNER_SECRET", "HERITAGE_WEIGHTS"):
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The path of an empty SQLite database, or the URL of an empty PostgreSQL one."""
    if request.param == "sqlite":
        yield str(tmp_path / "studies.sqlite")
        return
    if not (server_url := os.environ.get("HERITAGE_TEST_POSTGRES")):
        pytest.skip("HERITAGE_TEST_POSTGRES is not the URL of a server to test on")
    url = sa.make_url(server_url).set(drivername="postgresql+psycopg")
    name = f"test_{uuid.uuid4().hex}"
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
        yield url.set(drivername="postgres", database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def study_directory(tmp_path_factory):
    """Two cases by three methods. Each method's images are noise with a distinct mean color, size and format."""
    root = tmp_path_factory.mktemp("pictures")
    rng = np.random.default_rng(0)
    image_specs = {
        "content": ((90, 90, 90), 300, "jpg"),
        "style": ((200, 200, 200), 200, "png"),
        "methods/redmethod": ((200, 0, 0), 256, "png"),
        "methods/greenmethod": ((0, 200, 0), 400, "jpg"),
        "methods/bluemethod": ((0, 0, 200), 900, "webp"),
    }
    for directory, (color, size, suffix) in image_specs.items():
        (root / directory).mkdir(parents=True)
        for case in ("tiger", "lotus"):
            image = Image.fromarray((color + rng.integers(40, size=(size, size, 3))).astype(np.uint8))
            exif = Image.Exif()
            exif[ExifTags.Base.Software] = directory
            image.save(root / directory / f"{case}.{suffix}", exif=exif)
    (root / "cases.csv").write_text("Case;Category\ntiger;animal\nlotus.jpg;plant\n")
    (root / "study.toml").write_text(
        'completion_code = "C0DE42"\nmin_seconds_per_picture = 0\n'
        'criteria = [{ name = { en = "Lines", zh = "线条" }, explanation = "<b>Smooth</b>" }, { name = "Colour" }]\n'
    )
    return root


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        offline_flags = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline_flags)


def is_external_url(url):
    return url.startswith("http") and "//127.0.0.1:" not in url


@pytest.fixture
def open_page(browser):
    """Open a URL in a new browser context. The test fails on a console error, or a request to another host."""
    errors = []
    contexts = []

    def record_console_error(message):
        if message.type == "error":
            errors.append(message.text)

    def reject_external_request(route):
        errors.append(route.request.url)
        route.abort()

    def open_url(url, allow_console_errors=False, **context_options):
        """`allow_console_errors` tolerates console errors, for a test that stops the server while the page is open."""
        context = browser.new_context(**({"viewport": {"width": 1400, "height": 1000}} | context_options))
        contexts.append(context)
        page = context.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", lambda error: errors.append(error))
        if not allow_console_errors:
            page.on("console", record_console_error)
        page.route(is_external_url, reject_external_request)
        page.goto(url)
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture(scope="session")
def draw_stroke():
    def drag_mouse(page, brush_selector, start, end, height=0.5):
        """Draw a horizontal stroke. `start` and `end` are fractions of the canvas width, and `height` of its height."""
        canvas = page.locator(f"{brush_selector} .window svg[viewBox]")
        canvas.scroll_into_view_if_needed()
        box = canvas.bounding_box()
        canvas.hover(position={"x": box["width"] * start, "y": box["height"] * height})
        page.mouse.down()
        box = canvas.bounding_box()
        page.mouse.move(box["x"] + box["width"] * end, box["y"] + box["height"] * height, steps=8)
        page.mouse.up()

    return drag_mouse


@pytest.fixture(scope="session", autouse=True)
def export_warning_filters(pytestconfig):
    """Apply the `filterwarnings` of pyproject.toml in the subprocesses that tests start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONWARNINGS", ",".join(pytestconfig.getini("filterwarnings")))
        yield
