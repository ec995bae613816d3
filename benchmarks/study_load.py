"""Load test of the study server on loopback, with a kill and restart midway: `python -m benchmarks.study_load`."""

import random
import re
import secrets
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
import httpx
import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.subprocesses import CLI_PATH, start_server

STUDY_NAME = "load"
METHOD_COUNT = 5
TIMEOUT_SECONDS = 600
REQUEST_TIMEOUT_SECONDS = 20
RETRY_DELAY_SECONDS = 0.5
DUPLICATE_SUBMIT_PROBABILITY = 0.1
ANSWERS_PER_CASE_BEFORE_KILL = 4
"""Half of the eight default criteria."""
SSL_CONTEXT = httpx.create_ssl_context()
"""Shared by all clients, because creating it takes longer than all of one participant's requests."""


@dataclass
class ParticipantSimulator:
    """Simulates participants of the study at `study_url`, and records their requests."""

    study_url: str
    think_seconds: float
    """The mean delay before an answer."""
    acknowledged: dict[tuple[str, int], list[int]] = field(default_factory=dict)
    """The ranks that the server acknowledged, keyed by Prolific ID and one-based step."""
    latencies: list[float] = field(default_factory=list)
    retries: list[str] = field(default_factory=list)
    deadline: float = field(default_factory=lambda: time.monotonic() + TIMEOUT_SECONDS)

    def simulate_participant(self, index: int, start_barrier: threading.Barrier) -> None:
        """Act as the page does: fetch the images of each new case, and retry each answer until it is acknowledged."""
        prolific_id = f"simulated-{index}"
        rng = random.Random(index)
        with httpx.Client(
            base_url=self.study_url, timeout=REQUEST_TIMEOUT_SECONDS, trust_env=False, verify=SSL_CONTEXT
        ) as client:
            start_barrier.wait()
            view = self._send_request(
                client, "visit", {"token": secrets.token_hex(16), "prolific_id": prolific_id, "consents": True}
            )
            while view["stage"] == "question":
                ticket = view["ticket"]
                step = view["step"]
                if step == view["first_step_of_case"]:
                    for image_key in ("content", *range(METHOD_COUNT)):
                        self._send_request(client, f"{ticket}/{step}/{image_key}.png")
                time.sleep(rng.uniform(0, 2 * self.think_seconds))
                ranks = rng.sample(range(1, METHOD_COUNT + 1), METHOD_COUNT)
                for _ in range(2 if rng.random() < DUPLICATE_SUBMIT_PROBABILITY else 1):
                    view = self._send_request(client, f"{ticket}/answer", {"step": step, "given": ranks})
                self.acknowledged[prolific_id, step + 1] = ranks
            self._send_request(client, f"{view['ticket']}/finish", {})

    def _send_request(self, client: httpx.Client, path: str, body: object = None) -> Any:
        """POST `body` and return the JSON response, or GET if it is None. Retry transport errors until `deadline`."""
        while (start_time := time.monotonic()) < self.deadline:
            try:
                response = client.request("GET" if body is None else "POST", path, json=body).raise_for_status()
            except httpx.TransportError:
                self.retries.append(path)
                time.sleep(RETRY_DELAY_SECONDS)
                continue
            if path.endswith("answer"):
                self.latencies.append(time.monotonic() - start_time)
            return response.content if body is None else response.json()
        raise TimeoutError(f"no response to {path} before the deadline")


def create_noise_study(directory: Path, case_count: int, database: str) -> str:
    """Write noise images to `directory`, create a study of them in `database`, and return its address."""
    for name in ("content", *(f"method-{index}" for index in range(METHOD_COUNT))):
        (directory / name).mkdir(parents=True)
        for case_index in range(case_count):
            Image.effect_noise((256, 256), 40).save(directory / name / f"{case_index}.png")
    output = subprocess.check_output([CLI_PATH, "study", "create", str(directory), "--database", database], text=True)
    return re.findall(r"/study/([\w-]+)", output)[0]


def run_load_test(
    participant_count: int, case_count: int, think_seconds: float, database: str | None = None
) -> dict[str, float]:
    """Return the counts of lost and duplicated answers, the throughput and the latencies. `database` must be empty."""
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(participant_count) as pool:
        database = database or f"{directory}/load.sqlite"
        create_noise_study(Path(directory, STUDY_NAME), case_count, database)
        with start_server("study", "serve", "--port", 0, "--database", database) as (_, study_url):
            simulator = ParticipantSimulator(study_url, think_seconds)
            barrier = threading.Barrier(participant_count)
            start_time = time.monotonic()
            futures = [
                pool.submit(simulator.simulate_participant, index, barrier) for index in range(participant_count)
            ]
            kill_threshold = participant_count * case_count * ANSWERS_PER_CASE_BEFORE_KILL
            while len(simulator.acknowledged) < kill_threshold and not all(future.done() for future in futures):
                time.sleep(0.01)
        with start_server("study", "serve", "--port", urlsplit(study_url).port, "--database", database):
            for future in futures:
                future.result()
        elapsed_seconds = time.monotonic() - start_time
        answers = _export_answers(database, directory)
    return _compute_statistics(simulator, answers, elapsed_seconds)


def _export_answers(database: str, output_directory: str) -> pd.DataFrame:
    """Run `heritage study export`, and return the answers joined with their participants."""
    arguments = [CLI_PATH, "study", "export", STUDY_NAME, "-o", output_directory, "--database", database]
    subprocess.run(arguments, check=True, capture_output=True)
    participants = pd.read_csv(f"{output_directory}/participants.csv")
    return pd.read_csv(f"{output_directory}/answers.csv").merge(participants, on="participant")


def _compute_statistics(
    simulator: ParticipantSimulator, answers: pd.DataFrame, elapsed_seconds: float
) -> dict[str, float]:
    stored_ranks = answers.sort_values("position").groupby(["prolific_id", "step"])["rank"].agg(list).to_dict()
    median_ms, p95_ms, p99_ms = np.quantile(simulator.latencies, (0.5, 0.95, 0.99)) * 1000
    return {
        "acknowledged": len(simulator.acknowledged),
        "lost": sum(stored_ranks.get(key) != ranks for key, ranks in simulator.acknowledged.items()),
        "doubled": len(answers) / METHOD_COUNT - len(simulator.acknowledged),
        "retried": len(simulator.retries),
        "answers per second": len(simulator.acknowledged) / elapsed_seconds,
        "median ms": median_ms,
        "95th percentile ms": p95_ms,
        "99th percentile ms": p99_ms,
    }


@click.command(context_settings={"show_default": True})
@click.option("--participants", "participant_count", type=click.IntRange(1, 1000), default=200)
@click.option("--cases", "case_count", type=click.IntRange(1, 20), default=3)
@click.option("--think-seconds", type=click.FloatRange(0, 2), default=1.0, help="The mean delay before an answer.")
@click.option("--database", help="The URL of an empty PostgreSQL database. By default, a new SQLite file.")
def main(participant_count: int, case_count: int, think_seconds: float, database: str | None) -> None:
    statistics = run_load_test(participant_count, case_count, think_seconds, database)
    click.echo(", ".join(f"{name} {value:.0f}" for name, value in statistics.items()))
    raise SystemExit(bool(statistics["lost"] or statistics["doubled"]))


if __name__ == "__main__":
    main()
