"""Request filtering, resource limits, startup and shutdown of the studio's server."""

import http.server
import os
import resource
import socket
import subprocess
import sys
import threading
from http import HTTPStatus
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.crowd import GradioSessionClient
from studio.server import MAX_QUEUE_SIZE


@pytest.fixture
def recording_server():
    """Yield a URL on a loopback server that this fixture starts, and the list of paths requested from it."""
    requested_paths = []

    class RecordingHandler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            self.send_error(HTTPStatus.NOT_FOUND)

    with http.server.HTTPServer(("127.0.0.1", 0), RecordingHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/a.png", requested_paths
        server.shutdown()


def test_server_rejects_urls_and_local_paths(studio_url, recording_server, examples_directory):
    visitor = GradioSessionClient(studio_url)
    url, requested_paths = recording_server
    for path in (url, str(examples_directory / "cat.jpg")):
        file_data = {"path": path, "meta": {"_type": "gradio.FileData"}}
        response = visitor.join_queue(visitor.find_endpoint("cut"), file_data)
        assert response.status_code == HTTPStatus.FORBIDDEN
        assert "must be uploaded" in response.text
        for route in ("file", "proxy"):
            assert visitor.http_client.get(f"gradio_api/{route}={path}").status_code == HTTPStatus.FORBIDDEN
    assert not requested_paths
    assert "checkpoint" not in visitor.http_client.get("gradio_api/info").text


def test_server_keeps_uploads_private(studio_url):
    visitor = GradioSessionClient(studio_url)
    path = Path(visitor.upload_file("a.png", b"hello")["path"])
    upload_directory = path.parents[1]
    assert len(path.parent.name) == 64  # A SHA-256 digest.
    assert upload_directory.stat().st_mode & 0o077 == 0
    assert visitor.http_client.get(f"gradio_api/file={upload_directory}").status_code == HTTPStatus.FORBIDDEN
    assert visitor.http_client.get("config").json()["analytics_enabled"] is False


def test_server_rejects_oversized_and_unqueued_requests(studio_url):
    visitor = GradioSessionClient(studio_url)
    assert visitor.join_queue(visitor.find_endpoint("cut"), "x" * 2**20).status_code == HTTPStatus.CONTENT_TOO_LARGE
    assert visitor.http_client.post("gradio_api/run/cut", json={"data": []}).status_code == HTTPStatus.FORBIDDEN


def test_full_queue_returns_503(studio_url, examples_directory):
    visitor = GradioSessionClient(studio_url)
    file_data = visitor.upload_file("a.jpg", (examples_directory / "ware.jpg").read_bytes())
    slow_job_response = visitor.join_queue(visitor.find_endpoint("stylize"), file_data)
    for _ in range(20 * MAX_QUEUE_SIZE):
        response = visitor.join_queue(visitor.find_endpoint("cut"))
        if response.status_code != HTTPStatus.OK:
            break
    assert slow_job_response.is_success
    assert response.status_code == HTTPStatus.SERVICE_UNAVAILABLE
    assert "Queue is full" in response.text
    with visitor.http_client.stream(
        "GET", "gradio_api/queue/data", params={"session_hash": visitor.session_hash}
    ) as stream:
        assert b"close_stream" in stream.read()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies RLIMIT_DATA to all allocations")
@pytest.mark.parametrize("command", ["cut", "segment", "restore", "stylize", "pipeline", "product"])
def test_command_rejects_oversized_inputs_within_memory_and_cpu_limits(command, cli_path, tmp_path, examples_directory):
    Image.new("1", (10001, 10000)).save(tmp_path / "too-many-pixels.png")
    with (tmp_path / "too-many-bytes.png").open("wb") as file:
        file.truncate(101 * 2**20)

    def set_resource_limits():
        max_data_bytes = 400 * 2**20
        max_cpu_seconds = 10
        resource.setrlimit(resource.RLIMIT_DATA, (max_data_bytes, max_data_bytes))
        resource.setrlimit(resource.RLIMIT_CPU, (max_cpu_seconds, max_cpu_seconds))

    arguments = [cli_path, command, tmp_path, "-o", tmp_path / "out"]
    if command in ("restore", "pipeline"):
        arguments += ["--mask", examples_directory / "horse.png"]
    process = subprocess.run(
        arguments, preexec_fn=set_resource_limits, capture_output=True, text=True, env={"OPENBLAS_NUM_THREADS": "1"}
    )
    assert process.returncode == 1
    assert "Traceback" not in process.stderr
    assert "limit of 100 megapixels" in process.stderr
    assert "limit of 100 MB" in process.stderr


def test_cli_and_page_import_neither_torch_nor_opencv():
    code = (
        "import sys, studio.cli, studio.server; studio.server.build_app(); print({'torch', 'cv2'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_app_script_uses_space_address_and_deletes_uploads_on_exit():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        free_port = listener.getsockname()[1]
    environment = os.environ | {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(free_port)}
    arguments = [sys.executable, Path(__file__).parents[2] / "app.py"]
    with subprocess.Popen(arguments, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            upload_path = Path(GradioSessionClient(url).upload_file("a.png", b"hello")["path"])
        finally:
            process.terminate()
    assert url == f"http://127.0.0.1:{free_port}/"
    assert not upload_path.parents[1].exists()
