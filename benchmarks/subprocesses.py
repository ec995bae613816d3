"""Run the installed `heritage` command as a subprocess, and monitor its memory."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

CLI_PATH = str(Path(sys.executable).with_name("heritage"))
MEMORY_SAMPLE_INTERVAL_SECONDS = 0.05


@contextmanager
def start_server(*arguments: object, **environment: str) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Run `heritage ARGUMENTS` with extra `environment` variables, and yield the process and the first URL it prints.

    On exit the process is killed, with no graceful shutdown.
    """
    with subprocess.Popen(
        [CLI_PATH, *map(str, arguments)], stdout=subprocess.PIPE, text=True, env=os.environ | environment
    ) as server:
        try:
            assert server.stdout
            yield server, server.stdout.readline().split()[-1]
        finally:
            server.kill()


class MemoryMonitor(ExitStack):
    """Samples a process's resident set size (RSS), in bytes, until the `with` block ends."""

    def __init__(self) -> None:
        super().__init__()
        self.samples: list[int] = []

    def track_process(self, process_id: int) -> None:
        import psutil  # It is in the dev extra, which `start_server` doesn't need.

        stop_event = threading.Event()

        def collect_samples() -> None:
            with suppress(psutil.NoSuchProcess):
                while not stop_event.wait(MEMORY_SAMPLE_INTERVAL_SECONDS):
                    self.samples.append(psutil.Process(process_id).memory_info().rss)

        self.callback(stop_event.set)
        threading.Thread(target=collect_samples, daemon=True).start()

    @property
    def peak_bytes(self) -> int:
        return max(self.samples, default=0)
