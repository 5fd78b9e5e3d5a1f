"""Builds the Gradio app, which is also the Hugging Face Space. Run it with `python app.py`."""

import os
from pathlib import Path

for variable in ("HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"):
    os.environ.setdefault(variable, "1")

import gradio as gr

from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.web import browser, tools
from ner_schemes.web.card import CARD_STYLE, card_html
from ner_schemes.web.inputs import KEEP_MINUTES, MAX_MEGABYTES
from ner_schemes.web.sessions import forget_idle_visitors
from ner_schemes.web.widgets import ToolWidgets, remember_tab

ROOT = Path(__file__).resolve().parent
EXAMPLE_FOLDER = ROOT / "examples/simulated"
VISITORS_AT_ONCE = 4
CLEANUP_SECONDS = 60  # how often Gradio looks for old uploads to delete
HEADING = """# How good are your named entities?
Score NER predictions against the ground truth under the four SemEval-2013 schemes, and see each error in its sentence.
"""

with gr.Blocks(
    title="NER schemes", analytics_enabled=False, delete_cache=(CLEANUP_SECONDS, KEEP_MINUTES * 60 - CLEANUP_SECONDS)
) as demo:
    gr.Markdown(HEADING, elem_id="title")
    with gr.Tabs(overflow_behavior="wrap") as main_tabs:
        for title, tool in (("Score", tools.SCORE), ("Compare", tools.COMPARE), ("Agreement", tools.AGREEMENT)):
            with gr.Tab(title, id=f"{tool.name}-tab"):
                ToolWidgets(demo, tool, EXAMPLE_FOLDER)
        with gr.Tab("Confidence", id="confidence-tab"), gr.Tabs(overflow_behavior="wrap") as confidence_tabs:
            for title, tool in tools.CONFIDENCE.items():
                with gr.Tab(title, id=f"{tool.name}-tab"):
                    ToolWidgets(demo, tool, EXAMPLE_FOLDER)
        with gr.Tab("Metric card", id="card-tab"):
            gr.HTML(card_html(ROOT, os.environ.get("SPACE_ID")), elem_id="card")
    remember_tab(demo, main_tabs, "main tab")
    remember_tab(demo, confidence_tabs, "confidence tab")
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
