"""Load test of the studio on loopback: `python -m benchmarks.crowd PICTURES`. Needs the dev extra.

Concurrent users send valid and invalid files while study participants answer questions. Each upload has a unique
file name and image size, so a result that reaches the wrong session is detected.
"""

import io
import itertools
import json
import random
import secrets
import tempfile
import threading
import time
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import click
import httpx
import numpy as np
from PIL import Image, ImageOps

from benchmarks.study_load import ParticipantSimulator, create_noise_study
from benchmarks.subprocesses import MemoryMonitor, start_server
from models.pictures import list_image_files, read_picture
from models.registry import TASKS

INVALID_FILE_FRACTION = 0.15
LARGE_IMAGE_FRACTION = 0.05
MAX_SOURCE_IMAGE_COUNT = 40
SOURCE_IMAGE_SIZE_PX = 800
PARTICIPANT_THINK_SECONDS = 0.5
REQUEST_TIMEOUT_SECONDS = 600
BYTES_PER_MB = 2**20

type JsonObject = dict[str, Any]


class Scenario(NamedTuple):
    task: str
    download_button: str = ""
    """The label of the button to click in the task's tab. If it is empty, the task's API endpoint is called."""
    keeps_size: bool = True
    """Whether the result has the size of the uploaded image."""


SCENARIOS = (
    Scenario("cut", keeps_size=False),
    Scenario("segment"),
    Scenario("restore"),
    Scenario("stylize"),
    Scenario("segment", download_button="Class mask"),
    Scenario("stylize", download_button="Result as PNG"),
)


class RequestOutcome(StrEnum):
    CORRECT = "right"
    REJECTED = "refused by name"
    """An invalid file got an error that names it."""
    FAILED = "failed"
    MISMATCHED = "mixed up"
    """The result is not that of the uploaded file."""


class Upload(NamedTuple):
    path: Path
    content: bytes
    size: tuple[int, int]
    is_valid: bool


class GradioSessionClient:
    """A client of Gradio's HTTP queue protocol. Like the page, it has a session, and so can use a tab's state."""

    def __init__(self, base_url: str) -> None:
        self.http_client = httpx.Client(base_url=base_url, timeout=REQUEST_TIMEOUT_SECONDS, trust_env=False)
        weakref.finalize(self, self.http_client.close)
        self.session_hash = secrets.token_hex(8)
        config = self.http_client.get("config").json()
        self.events = config["dependencies"]
        self.props_by_id = {component["id"]: component["props"] for component in config["components"]}

    def upload_file(self, name: str, content: bytes) -> JsonObject:
        """Upload `content`, and return the `FileData` object that refers to it."""
        path = self.http_client.post("gradio_api/upload", files={"files": (name, content)}).raise_for_status().json()[0]
        return {"path": path, "orig_name": name, "meta": {"_type": "gradio.FileData"}}

    def find_event(self, trigger: str, **required_props: str) -> JsonObject:
        """Return the first listener of `trigger` on a component that has `required_props`."""
        targets = [
            [component_id, trigger]
            for component_id, props in self.props_by_id.items()
            if required_props.items() <= props.items()
        ]
        return next(event for event in self.events if any(target in targets for target in event["targets"]))

    def find_endpoint(self, name: str) -> JsonObject:
        return next(event for event in self.events if event["api_name"] == name)

    def join_queue(self, event: JsonObject, *leading_inputs: object) -> httpx.Response:
        """Enqueue `event`. The inputs after `leading_inputs` have their default values."""
        default_ids = event["inputs"][len(leading_inputs) :]
        data = [*leading_inputs, *(self.props_by_id[component_id].get("value") for component_id in default_ids)]
        return self.http_client.post(
            "gradio_api/queue/join", json={"data": data, "fn_index": event["id"], "session_hash": self.session_hash}
        )

    def call_event(self, event: JsonObject, *leading_inputs: object) -> JsonObject:
        """Enqueue `event` and wait for its output, which has the key `data` or `error`."""
        self.join_queue(event, *leading_inputs).raise_for_status()
        with self.http_client.stream(
            "GET", "gradio_api/queue/data", params={"session_hash": self.session_hash}
        ) as stream:
            lines = [line for line in stream.iter_lines() if line.startswith("data:")]
        messages = (json.loads(line.removeprefix("data:")) for line in lines)
        return next(message["output"] for message in messages if message["msg"] == "process_completed")

    def run_scenario(self, scenario: Scenario, upload: Upload) -> JsonObject:
        """Upload a file and request its result. Return the last output, as `call_event` does."""
        files = [self.upload_file(upload.path.name, upload.content)]
        if scenario.download_button:
            output = self.call_event(self.find_event("upload", elem_id=f"{scenario.task}-upload"), None, *files)
            if "error" in output:
                return output
            return self.call_event(self.find_event("click", value=scenario.download_button))
        if TASKS[scenario.task].conditioning == "mask":
            mask = Image.new("1", upload.size)
            mask.paste(1, (40, 40, 90, 80))
            files.append(self.upload_file("mask.png", _encode_image(mask, "PNG")))
        return self.call_event(self.find_endpoint(scenario.task), *files)


def run_crowd(
    image_directory: Path, user_count: int, minutes: float, requests_per_user: int | None = None
) -> dict[str, float]:
    """Run the load test, and return the count of each `RequestOutcome`, the study's latencies and the server's RSS.

    Each user stops after `minutes`, or after `requests_per_user` requests if that comes first.
    """
    paths = list_image_files(image_directory)[:MAX_SOURCE_IMAGE_COUNT]
    images = [read_picture(path, SOURCE_IMAGE_SIZE_PX).rgb for path in paths]
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(user_count) as pool, MemoryMonitor() as memory:
        database = f"{directory}/crowd.sqlite"
        study_address = create_noise_study(Path(directory, "crowd"), 1, database)
        with start_server("serve", HERITAGE_DATABASE=database) as (server, base_url):
            memory.track_process(server.pid)
            participants = ParticipantSimulator(f"{base_url}study/{study_address}", PARTICIPANT_THINK_SECONDS)
            participants.deadline += 60 * minutes
            deadline = time.monotonic() + 60 * minutes
            futures = [
                pool.submit(_simulate_user, base_url, user_index, images, deadline, requests_per_user)
                for user_index in range(user_count)
            ]
            for participant_index in itertools.count():
                participants.simulate_participant(participant_index, threading.Barrier(1))
                if time.monotonic() >= deadline or all(future.done() for future in futures):
                    break
            outcomes = Counter(outcome for future in futures for outcome in future.result())
    median_ms, p99_ms = np.quantile(participants.latencies, (0.5, 0.99)) * 1000
    return {
        **{outcome.value: outcomes[outcome] for outcome in RequestOutcome},
        "participant's median ms": median_ms,
        "99th percentile ms": p99_ms,
        **{
            f"MB in fifth {number}": np.median(samples) / BYTES_PER_MB
            for number, samples in enumerate(np.array_split(memory.samples, 5), start=1)
        },
        "peak MB": memory.peak_bytes / BYTES_PER_MB,
    }


def _simulate_user(
    base_url: str, user_index: int, images: list[Image.Image], deadline: float, request_count: int | None
) -> list[RequestOutcome]:
    rng = random.Random(user_index)
    client = GradioSessionClient(base_url)
    outcomes: list[RequestOutcome] = []
    while time.monotonic() < deadline and len(outcomes) != request_count:
        scenario = rng.choice(SCENARIOS)
        upload = _generate_upload(rng, images, user_index, request_index=len(outcomes))
        outcomes.append(_classify_output(client, scenario, upload, client.run_scenario(scenario, upload)))
    return outcomes


def _generate_upload(rng: random.Random, images: list[Image.Image], user_index: int, request_index: int) -> Upload:
    """Generate a JPEG of a unique name and size, or an invalid file: text, a truncated JPEG or an oversized PNG."""
    if rng.random() < LARGE_IMAGE_FRACTION:
        size = (4000 + user_index, 3000 + request_index)
    else:
        size = (400 + 7 * user_index, 380 + request_index)
    content = _encode_image(ImageOps.fit(rng.choice(images), size), "JPEG")
    is_valid = rng.random() >= INVALID_FILE_FRACTION
    if not is_valid:
        oversized_png = _encode_image(Image.new("1", (11000, 11000)), "PNG")
        content = rng.choice([b"hello", content[: len(content) // 2], oversized_png])
    return Upload(Path(f"visitor-{user_index}-{request_index}.jpg"), content, size, is_valid)


def _classify_output(
    client: GradioSessionClient, scenario: Scenario, upload: Upload, output: JsonObject
) -> RequestOutcome:
    if "error" in output:
        is_expected = not upload.is_valid and upload.path.name in str(output["error"])
        return RequestOutcome.REJECTED if is_expected else RequestOutcome.FAILED
    file_data = output["data"][0]
    content = client.http_client.get(file_data["url"]).raise_for_status().content
    if not upload.is_valid or not file_data["orig_name"].startswith(f"{upload.path.stem}-"):
        return RequestOutcome.MISMATCHED
    if scenario.keeps_size:
        with Image.open(io.BytesIO(content)) as result:
            if result.size != upload.size:
                return RequestOutcome.MISMATCHED
    return RequestOutcome.CORRECT


def _encode_image(image: Image.Image, file_format: str) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, file_format)
    return buffer.getvalue()


@click.command(context_settings={"show_default": True})
@click.argument("image_directory", metavar="PICTURES", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--visitors", "user_count", type=click.IntRange(1, 60), default=20)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=10.0)
def main(image_directory: Path, user_count: int, minutes: float) -> None:
    statistics = run_crowd(image_directory, user_count, minutes)
    click.echo(", ".join(f"{name} {value:.0f}" for name, value in statistics.items()))
    if statistics[RequestOutcome.FAILED] or statistics[RequestOutcome.MISMATCHED]:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
