"""Build the Gradio app, and serve it together with the study routes."""

import ctypes
import os
import platform
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.routing import Mount

from models.errors import UserError
from models.pictures import MAX_MEGABYTES
from models.registry import TASKS, find_method
from studio.api import add_endpoints
from studio.study import owner_api
from studio.study.auth import get_shared_store
from studio.study.participant_api import create_participant_app
from studio.tabs.base import ImageTab, connect_tabs
from studio.tabs.benchmarks import add_benchmarks_tab
from studio.tabs.compare import CompareTab
from studio.tabs.cut import PaperCutTab
from studio.tabs.pipeline import PipelineTab
from studio.tabs.products import ProductsTab
from studio.tabs.restore import RestoreTab
from studio.tabs.segment import SegmentTab
from studio.tabs.study import add_study_tab
from studio.tabs.stylize import StylizeTab
from studio.web.i18n import build_translator_script
from studio.web.model_cache import evict_expired_stages, load_predictor
from studio.web.request_filter import RequestFilterMiddleware
from studio.web.sessions import SESSION_TTL_SECONDS, evict_sessions
from studio.web.theme import ASSETS_DIRECTORY, THEME, build_style_sheet, read_asset, render_header

TITLE = "Heritage Pattern Studio"
DEFAULT_PORT = 7860
"""The first port that Gradio tries."""
MAX_QUEUE_SIZE = 64
MAX_SESSIONS = 300
WORKER_THREAD_COUNT = 32
"""With any value but its default, Gradio uses its own thread pool, so jobs cannot starve the study routes."""
EVICTION_INTERVAL_SECONDS = 3
FILE_CLEANUP_INTERVAL_SECONDS = 120
FOOTER = (
    f"Uploaded files and results are deleted after about {SESSION_TTL_SECONDS // 60} minutes. "
    "Examples: NASA, Stefan van der Walt, Andreas Preuss and Rachel Michetti (public domain); "
    "vultilion and danielbuechele on Flickr (CC BY 2.0)."
)


def build_app() -> gr.Blocks:
    """Build the page and the API endpoints, without importing PyTorch or OpenCV."""
    delete_cache = (FILE_CLEANUP_INTERVAL_SECONDS, SESSION_TTL_SECONDS)
    with gr.Blocks(title=TITLE, analytics_enabled=False, delete_cache=delete_cache) as app:
        page_script = f"{build_translator_script()}\n{read_asset('slider-validation.js')}"
        gr.HTML(render_header(TITLE), js_on_load=page_script, padding=False, elem_id="masthead")
        with gr.Tabs() as tab_group:
            image_tabs: list[ImageTab] = [
                PaperCutTab(app),
                SegmentTab(),
                RestoreTab(),
                StylizeTab(),
                PipelineTab(),
                ProductsTab(),
                CompareTab(),
            ]
            with gr.Tab("Benchmarks", id="benchmarks") as benchmarks_tab:
                add_benchmarks_tab(benchmarks_tab)
            with gr.Tab("Study", id="study"):
                add_study_tab()
        connect_tabs(image_tabs, tab_group)
        gr.Markdown(FOOTER, elem_id="credits")
        add_endpoints()
    return app.queue(max_size=MAX_QUEUE_SIZE, api_open=False)


def serve_studio(host: str | None = None, port: int | None = None) -> None:
    """Serve until SIGINT or SIGTERM.

    Args:
        host: The address to bind. None means GRADIO_SERVER_NAME, which a Hugging Face Space sets, or else loopback.
        port: None means GRADIO_SERVER_PORT, or else the first free port from `DEFAULT_PORT`.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # PyTorch otherwise caches oneDNN kernels for the last 1,024 shapes per thread, in addition to the shared cache.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Gradio's default temporary directory is world-readable, and is not deleted on exit.
    with tempfile.TemporaryDirectory(prefix="heritage-", ignore_cleanup_errors=True) as upload_directory:
        os.environ["GRADIO_TEMP_DIR"] = upload_directory
        app = build_app()
        url = _launch_app(app, host, port, Path(upload_directory))
        print(f"{TITLE} is at {url}", flush=True)
        threading.Thread(target=_load_default_predictors, daemon=True).start()
        threading.Thread(target=_run_eviction_loop, daemon=True).start()
        app.block_thread()


def _launch_app(app: gr.Blocks, host: str | None, port: int | None, upload_directory: Path) -> str:
    """Start the server in a background thread, and return its URL."""
    routes = [Mount("/study", create_participant_app(get_shared_store)), Mount("/owner", owner_api.app)]
    try:
        _, url, _ = app.launch(
            server_name=host,
            server_port=port,
            theme=THEME,
            css=build_style_sheet(),
            favicon_path=ASSETS_DIRECTORY / "emblem.svg",
            app_kwargs={"routes": routes, "middleware": [Middleware(RequestFilterMiddleware, upload_directory)]},
            max_threads=WORKER_THREAD_COUNT,
            footer_links=["api"],
            max_file_size=MAX_MEGABYTES * 2**20,
            state_session_capacity=MAX_SESSIONS,
            run_history=False,
            ssr_mode=False,
            enable_monitoring=False,
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        raise UserError(
            f"can't listen on {host or 'the default host'}, port {port or DEFAULT_PORT}: "
            "the port is in use, or the host is not an address of this machine. Change --port or --host"
        ) from error
    return url


def _load_default_predictors() -> None:
    with suppress(UserError):  # The first request retries the load, and shows the error.
        for task_name in TASKS:
            load_predictor(find_method(task_name))


def _run_eviction_loop() -> None:
    while True:
        time.sleep(EVICTION_INTERVAL_SECONDS)
        evict_sessions()
        evict_expired_stages()
        if platform.libc_ver()[0] == "glibc":  # Each thread's malloc arena otherwise stays at its peak size.
            ctypes.CDLL(None).malloc_trim(0)
