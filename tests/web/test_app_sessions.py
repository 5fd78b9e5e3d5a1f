"""What the server keeps for each visitor, and for how long."""

import runpy
import threading
import time
from pathlib import Path

import pytest
from app_page import ANSWER, SECTIONS, box, download, press, shows
from support import ROOT, free_port


def test_gradio_still_has_the_internals_that_hold_a_visitors_data():
    gr = pytest.importorskip("gradio")
    advice = f"Gradio {gr.__version__} keeps sessions in another way. Update ner_schemes/web/sessions.py."
    try:
        from gradio.state_holder import StateHolder

        from ner_schemes.web.sessions import forget_sessions

        with gr.Blocks(analytics_enabled=False) as blocks:
            state = gr.State("empty")
        StateHolder().set_blocks(blocks)
        blocks.state_holder["visitor"][state._id] = "private"
        unfetched = blocks._queue.pending_messages_per_session
        unfetched["visitor"] = "private"
        forget_sessions(blocks, idle_seconds=60)
        assert blocks.state_holder["visitor"][state._id] == "private"
        forget_sessions(blocks, idle_seconds=-1)
        assert (blocks.state_holder["visitor"][state._id], dict(unfetched)) == ("empty", {}), advice
    except (AttributeError, ImportError, TypeError) as error:
        pytest.fail(f"{advice} ({error})")


def test_no_other_module_uses_gradios_internals():
    for path in [ROOT / "app.py", *Path(ROOT, "ner_schemes/web").glob("*.py")]:
        uses = [name for name in ("._queue", "._data", "state_holder") if name in path.read_text("utf-8")]
        assert path.name == "sessions.py" or uses == [], path


def test_a_large_file_holds_up_nobody_and_idle_visitors_are_forgotten(browser, monkeypatch):
    from ner_schemes.web import scoring, sessions

    released, read_corpora_to_score = threading.Event(), scoring.read_corpora_to_score

    def slow(references, *arguments):
        assert b"Quillfeather" not in references.data or released.wait(60)
        return read_corpora_to_score(references, *arguments)

    monkeypatch.setattr(scoring, "read_corpora_to_score", slow)
    app = runpy.run_path(str(ROOT / "app.py"))
    demo, context = app["demo"], browser.new_context()
    address = demo.launch(server_port=free_port(), quiet=True, **app["LAUNCH"])[1]
    context.route(lambda url: not url.startswith(address), lambda route: route.abort())

    def is_remembered():
        return any("Quillfeather" in str(each.config_values) for each in list(demo.state_holder.session_data.values()))

    def until(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            page.wait_for_timeout(50)

    try:
        page, neighbour = context.new_page(), context.new_page()
        page.goto(address)
        shows(page, ANSWER, "Example")
        with page.expect_response("**/queue/join*"):
            box(page, "References").fill("Quillfeather B-PER B-PER")
        neighbour.goto(address)
        shows(neighbour, ANSWER, "Example")
        neighbour.route("**/queue/data*", lambda route: None)  # so its next result is never fetched
        press(neighbour, "PII redaction", "radio")
        released.set()
        shows(page, ANSWER, "Quillfeather")
        waiting = demo._queue.pending_messages_per_session
        until(lambda: any(messages.qsize() > 2 for messages in list(waiting.values())))
        assert is_remembered()
        sessions.forget_idle_visitors(demo, 2)
        until(lambda: not is_remembered() and not waiting)
        # On a slow machine, the limit of 2 seconds would also delete the next result before it is downloaded.
        monkeypatch.setattr(sessions, "forget_sessions", lambda *_, **__: None)
        press(page, "scores.csv")  # a download that fails says so directly below its button
        shows(page, f"{ANSWER} .downloads + .message", "Press “Score” again")
        press(page, "Slices")
        shows(page, SECTIONS, "Press “Score” again")
        press(page, "Score")
        shows(page, SECTIONS, "Slice by")
        assert download(page, "scores.csv").startswith("type,")
        assert page.locator(".download-error").count() == 0
    finally:
        released.set()
        context.close()
        demo.close()
