"""The Study tab and the owner's API."""

import io
import secrets
import shutil
import zipfile
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from benchmarks.subprocesses import start_server
from studio.study.auth import get_owner_secret

COMMENT = "<img src=x onerror=alert(1)> {{7}} ${7*7}"


@pytest.fixture(scope="module")
def client():
    with start_server("serve") as (_, url), httpx.Client(base_url=url, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def archive_path(study_directory, tmp_path_factory):
    base_path = tmp_path_factory.mktemp("zip") / "study"
    return Path(shutil.make_archive(base_path, "zip", study_directory.parent, study_directory.name))


@pytest.fixture(scope="module")
def owner_headers():
    return {"Authorization": f"Bearer {get_owner_secret()}"}


@pytest.fixture(scope="module")
def answered_study(client, archive_path, owner_headers):
    """Create the study `answered`, with three valid participants."""
    response = client.post("/owner/studies?name=answered", content=archive_path.read_bytes(), headers=owner_headers)
    link = response.json()["link"]
    for _ in range(3):
        view = client.post(f"{link}/visit", json={"token": secrets.token_hex(16), "consents": True}).json()
        while view["stage"] == "question":
            ranks = (
                [view["asked_for"].get(str(position), 2) for position in range(3)] if view["asked_for"] else [1, 2, 3]
            )
            view = client.post(f"{link}/{view['ticket']}/answer", json={"step": view["step"], "given": ranks}).json()
        client.post(f"{link}/{view['ticket']}/finish", json={"comment": COMMENT})


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer"}, {"Authorization": "Bearer wrong-secret-1"}])
def test_owner_api_requires_the_secret(client, answered_study, headers):
    paths = ("/owner/studies", "/owner/studies/answered/results", "/owner/studies/answered/export")
    responses = [client.get(path, headers=headers) for path in paths] + [
        client.post("/owner/studies?name=x", headers=headers)
    ]
    assert [response.status_code for response in responses] == [401] * 4


def test_owner_api_returns_results_and_exports(client, answered_study, owner_headers):
    assert (
        "3 of 3 participants" in client.get("/owner/studies/answered/results", headers=owner_headers).json()["validity"]
    )
    export = zipfile.ZipFile(io.BytesIO(client.get("/owner/studies/answered/export", headers=owner_headers).content))
    assert {"answers.csv", "scores.csv", "tables.md", "tables.tex", "report.html"} <= set(export.namelist())
    assert "ZIP file" in client.post("/owner/studies?name=x", content=b"text", headers=owner_headers).json()["detail"]


def test_tab_handlers_require_the_secret_over_http(client, answered_study):
    config = client.get("/config")
    assert "redmethod" not in config.text
    assert get_owner_secret() not in config.text
    secret_input_ids = {
        component["id"] for component in config.json()["components"] if component["props"].get("type") == "password"
    }
    handlers = [
        handler
        for handler in config.json()["dependencies"]
        if secret_input_ids & set(handler["inputs"]) and handler["backend_fn"]
    ]
    assert len(handlers) >= 4
    # Keyed by input count: unlock, show results, create from a comparison, and create from a ZIP file.
    arguments_by_count = {1: [""], 2: ["", "answered"], 3: [None, "", "x"], 5: ["", None, "x", "ranking", []]}
    for handler in handlers:
        data = arguments_by_count[len(handler["inputs"])]
        session = {"session_hash": secrets.token_hex(6)}
        client.post("/gradio_api/queue/join", json={"fn_index": handler["id"], "data": data} | session)
        response = client.get("/gradio_api/queue/data", params=session).text
        assert "not the owner's secret" in response
        assert "redmethod" not in response


def test_owner_views_results_and_creates_a_study(client, answered_study, archive_path, open_page):
    page = open_page(str(client.base_url))
    page.get_by_role("tab", name="Study").click()
    page.get_by_role("button", name="For the owner").click()
    page.locator("input[type=password]").fill(get_owner_secret())
    page.get_by_role("button", name="Unlock").click()
    expect(page.locator("#tables")).to_contain_text("Overall ranking")
    expect(page.locator("#tables")).to_contain_text(COMMENT)
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    with page.expect_download() as download_info:
        page.get_by_role("button", name="Download everything").click()
    assert "valid.csv" in zipfile.ZipFile(download_info.value.path()).namelist()
    page.get_by_role("button", name="New study").click()
    page.locator("#archive input[type=file]").set_input_files(archive_path)
    expect(page.locator("#archive .file-preview")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("second")
    page.get_by_role("button", name="Create").click()
    expect(page.locator("#summary")).to_contain_text("0 of 0 participants")


def test_demo_study_needs_no_secret(client, open_page):
    page = open_page(str(client.base_url))
    page.get_by_role("tab", name="Study").click()
    page.get_by_role("button", name="Try the demo study").click()
    demo = page.frame_locator("#demo-study")
    demo.get_by_role("button", name="I agree").click(timeout=90_000)
    demo.get_by_role("button", name="Start").click()
    for position in range(4):
        demo.locator(".card-button").nth(position).click()
    demo.locator("#next").click()
    expect(demo.locator("h1")).to_have_text("Flatness of pattern hollowing")
