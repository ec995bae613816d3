"""The participant's pages in a real browser."""

import subprocess
import sys
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from benchmarks.subprocesses import start_server
from studio.study.creation import create_study
from studio.study.design import Study
from studio.study.results import load_results
from studio.study.store import StudyStore

PHONE_CONTEXT = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
GET_DOMINANT_CHANNELS_JS = """images => images.map(image => {
    const context = new OffscreenCanvas(1, 1).getContext("2d");
    context.drawImage(image, 0, 0, 1, 1);
    const color = [...context.getImageData(0, 0, 1, 1).data].slice(0, 3);
    return color.indexOf(Math.max(...color));
})"""


class ServedStudy(NamedTuple):
    study: Study
    server: subprocess.Popen
    url: str


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("HERITAGE_DATABASE", str(tmp_path / "studies.sqlite"))
    return StudyStore()


@pytest.fixture
def served_study(request, store, study_directory):
    study = create_study(store, study_directory, "redmethod-wins", getattr(request, "param", "ranking"))
    with start_server("study", "serve", "--port", 0) as (server, url):
        yield ServedStudy(study, server, url)


def start_study(page, agree_label="I agree", start_label="Start"):
    page.get_by_role("button", name=agree_label).click()
    page.get_by_role("button", name=start_label).click()
    return page


def get_ranks(page):
    return page.locator(".rank").all_inner_texts()


def submit_answer(page):
    step = int(page.locator("main").get_attribute("data-step"))
    page.locator("#next").click()
    expect(page.locator("main")).to_have_attribute("data-step", str(step + 1))


def test_phone_session_is_blind_and_stores_the_displayed_ranks(served_study, store, open_page):
    study, _, url = served_study
    page = open_page("about:blank", **PHONE_CONTEXT)
    responses = []
    page.on("response", lambda response: responses.append(response))
    page.goto(f"{url}?PROLIFIC_PID=5f1a&STUDY_ID=9")
    start_study(page)
    expect(page.locator("#explanation")).to_have_text("<b>Smooth</b>")
    for _ in range(5):
        assert get_ranks(page) == [""] * 3
        assert page.locator("#next").is_disabled()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.wait_for_function("() => [...document.images].every(image => image.complete && image.naturalWidth)")
        channels = page.locator(".card-button img").evaluate_all(GET_DOMINANT_CHANNELS_JS)
        order = [channels.index(channel) for channel in (2, 0, 1)]
        if page.locator("h1").inner_text() == "A quick check":
            first, last = (
                "ABC".index(word) for word in page.locator("#explanation").inner_text().split() if word in "ABC"
            )
            order = [first, 3 - first - last, last]
        for position in order:
            page.locator(".card-button").nth(position).tap()
        submit_answer(page)
    received_bytes = b"".join(
        f"{response.url} {response.headers}".encode() + response.body() for response in responses
    ).lower()
    assert not [name for name in (*study.methods, "tiger", "c0de42") if name.encode() in received_bytes]
    page.get_by_role("textbox").fill("很好 <i>")
    page.get_by_role("button", name="Finish").tap()
    expect(page.locator("#code")).to_have_text("C0DE42")
    results = load_results(store, study)
    assert results.participants[["prolific_id", "comment", "excluded"]].to_numpy().tolist() == [
        ["5f1a", "很好 <i>", ""]
    ]
    stored_ranks = set(map(tuple, results.valid_answers[["method", "rank"]].to_numpy()))
    assert stored_ranks == {("bluemethod", 1), ("redmethod", 2), ("greenmethod", 3)}
    assert "127.0.0.1" not in str(store.list_responses(study))


def test_participants_get_distinct_codes_and_their_language(served_study, store, open_page):
    study, _, url = served_study
    english_page = start_study(open_page(url))
    chinese_page = start_study(open_page(url, locale="zh-CN"), "我同意", "开始")
    expect(chinese_page.locator("h1")).to_have_text("线条")
    participants = load_results(store, study).participants
    assert participants[["participant", "language"]].to_numpy().tolist() == [["p0001", "en"], ["p0002", "zh"]]
    english_page.locator(".card-button").first.click()
    english_page.get_by_role("button", name="中文").click()
    assert english_page.locator("h1").inner_text() == "线条"
    assert get_ranks(english_page) == ["1", "", ""]


def test_declining_stores_nothing(served_study, store, open_page):
    page = open_page(f"{served_study.url}?PROLIFIC_PID=5f1a&lang=ZH")
    page.get_by_role("button", name="不参加").click()
    assert page.evaluate("localStorage.length") == 0
    assert not store.list_responses(served_study.study)


def test_reload_and_server_restart_lose_no_answer(served_study, store, open_page):
    study, server, url = served_study
    page = start_study(open_page(url, allow_console_errors=True))
    for position in (2, 0, 1):
        page.locator(".card-button").nth(position).click()
    submit_answer(page)
    page.locator(".card-button").nth(1).click()
    page.reload()
    expect(page.locator("h1")).to_have_text("Colour")
    assert get_ranks(page) == ["", "1", ""]
    for position in (0, 2):
        page.locator(".card-button").nth(position).click()
    expect(page.locator("#next")).to_be_enabled()
    server.kill()
    server.wait()
    page.locator("#next").click()
    expect(page.get_by_role("alert")).to_be_visible()
    assert page.locator("main").get_attribute("data-step") == "1"
    with start_server("study", "serve", "--port", urlsplit(url).port):
        expect(page.locator("main")).to_have_attribute("data-step", "2")
    assert [row.given for row in store.list_responses(study)] == [[2, 3, 1], [2, 1, 3]]


def get_center(locator):
    box = locator.bounding_box()
    return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}


def test_ranking_supports_mouse_touch_keyboard_and_zoom(served_study, open_page):
    page = start_study(open_page(served_study.url))
    page.locator(".card-button").nth(0).drag_to(page.locator(".slot").nth(2), steps=5)
    assert get_ranks(page) == ["3", "", ""]
    page.locator(".card-button").nth(1).press("Enter")
    page.locator(".card-button").nth(2).press("2")
    assert get_ranks(page) == ["3", "1", "2"]
    page.locator(".slot").nth(2).drag_to(page.locator(".slot").nth(0), steps=5)
    assert get_ranks(page) == ["1", "3", "2"]
    page.get_by_role("button", name="Enlarge: Picture A").click()
    page.keyboard.press("ArrowRight")
    assert page.get_by_role("dialog").get_by_alt_text("Picture B").bounding_box()["width"] > 900

    phone = start_study(open_page(served_study.url, **PHONE_CONTEXT))
    touch = phone.context.new_cdp_session(phone)
    start = get_center(phone.locator(".letter").nth(1))
    end = get_center(phone.locator(".slot").nth(1))
    for event_type, points in (
        ("Start", [start]),
        ("Move", [start | {"y": start["y"] + 30}]),
        ("Move", [end]),
        ("End", []),
    ):
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{event_type}", "touchPoints": points})
    expect(phone.locator(".rank")).to_have_text(["", "2", ""])


@pytest.mark.parametrize("served_study", ["expert"], indirect=True)
def test_expert_scores_each_image(served_study, store, open_page):
    study, _, url = served_study
    page = start_study(open_page(url, **PHONE_CONTEXT))
    for _ in range(5):
        assert page.locator("input:checked").count() == 0
        score = "2" if page.locator("h1").inner_text() == "A quick check" else "4"
        for group in page.get_by_role("radiogroup").all():
            group.get_by_label(score).tap()
        submit_answer(page)
    scores = load_results(store, study).analysis.scores
    assert set(scores["score"]) == {4}
    assert set(scores["verdict"]) == {"excellent"}


def test_server_has_only_participant_routes_and_imports_no_model(served_study):
    origin = served_study.url.partition("/study/")[0]
    paths = ("/config", "/docs", "/owner/studies", "/study/openapi.json/visit", "/study/page/..%2Fdefaults.toml")
    assert {httpx.get(origin + path).status_code for path in paths} <= {404, 405}
    code = "import sys, studio.cli, studio.study.server; print({'torch', 'gradio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("served_study", ["expert"], indirect=True)
def test_shared_computer_starts_the_next_participant(served_study, store, open_page):
    study, _, url = served_study
    page = start_study(open_page(f"{url}?shared"))
    (ticket,) = {row.ticket for row in store.list_responses(study)}
    for step in range(5):
        httpx.post(f"{url}/{ticket}/answer", json={"step": step, "given": [2, 2, 2]}, trust_env=False)
    page.reload()
    page.get_by_role("button", name="Finish").click()
    page.get_by_role("button", name="Next participant").click()
    start_study(page)
    assert load_results(store, study).participants["answered"].tolist() == [5, 0]
