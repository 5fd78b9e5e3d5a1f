"""The Gradio Space. Run it with `python app.py`."""

import os
from pathlib import Path

for variable in ("HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"):
    os.environ.setdefault(variable, "1")

import gradio as gr

from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.web import browser, tools
from ner_schemes.web.card import CARD_STYLE, card_html
from ner_schemes.web.inputs import KEEP_MINUTES, MAX_MEGABYTES
from ner_schemes.web.widgets import ToolWidgets, forget_idle_visitors

ROOT = Path(__file__).resolve().parent
SIMULATED = ROOT / "examples/simulated"
VISITORS_AT_ONCE = 4
SWEEP_SECONDS = 60

with gr.Blocks(
    title="NER schemes", analytics_enabled=False, delete_cache=(SWEEP_SECONDS, KEEP_MINUTES * 60 - SWEEP_SECONDS)
) as demo:
    gr.Markdown(
        "# How good are your named entities?\n"
        f"Files may be up to {MAX_MEGABYTES} MB. The server forgets them within {KEEP_MINUTES} minutes of your last "
        "action.",
        elem_id="title",
    )
    for title, tool in (("Score", tools.SCORE), ("Compare", tools.COMPARE), ("Agreement", tools.AGREEMENT)):
        with gr.Tab(title):
            ToolWidgets(demo, tool, SIMULATED)
    with gr.Tab("Confidence"):
        for title, tool in tools.CONFIDENCE.items():
            with gr.Tab(title):
                ToolWidgets(demo, tool, SIMULATED)
    with gr.Tab("Metric card"):
        gr.HTML(card_html(ROOT, os.environ.get("SPACE_ID")), elem_id="card")
demo.queue(default_concurrency_limit=VISITORS_AT_ONCE)

LAUNCH = {
    "theme": gr.themes.Default(
        primary_hue="blue", spacing_size="sm", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
    ),
    "css": STYLESHEET + CARD_STYLE + browser.STYLE,
    "head": browser.HEAD,
    "max_file_size": f"{MAX_MEGABYTES}mb",
    "footer_links": [],
    "run_history": False,
    "ssr_mode": False,
    "prevent_thread_lock": True,
}

if __name__ == "__main__":
    demo.launch(**LAUNCH)
    forget_idle_visitors(demo, KEEP_MINUTES * 60)
    demo.block_thread()
