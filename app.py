"""The Gradio Space: widgets and wiring. Run it with `python app.py`."""

import os
from pathlib import Path

for variable in ("HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"):
    os.environ.setdefault(variable, "1")

import gradio as gr

from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.web.card import CARD_STYLE, card_html
from ner_schemes.web.comparing_tabs import agreement_tab, compare_tab
from ner_schemes.web.confidence_tab import confidence_tab
from ner_schemes.web.inputs import KEEP_MINUTES, MAX_MEGABYTES
from ner_schemes.web.score_tab import score_tab
from ner_schemes.web.widgets import WIDGET_STYLE, forget_idle_visitors

ROOT = Path(__file__).resolve().parent
SIMULATED = ROOT / "examples/simulated"
VISITORS_AT_ONCE = 4
SWEEP_SECONDS = 60

with gr.Blocks(
    title="NER schemes", analytics_enabled=False, delete_cache=(SWEEP_SECONDS, KEEP_MINUTES * 60 - SWEEP_SECONDS)
) as demo:
    gr.Markdown(
        "# Named-entity scores under four schemes\n"
        f"Paste or upload CoNLL, JSON, tables, brat, spaCy or a model's raw answers, up to {MAX_MEGABYTES} MB. "
        f"The server forgets them within {KEEP_MINUTES} minutes of your last action."
    )
    with gr.Tab("Score"):
        score_tab(demo)
    with gr.Tab("Compare"):
        compare_tab(demo, SIMULATED)
    with gr.Tab("Agreement"):
        agreement_tab(demo, SIMULATED)
    with gr.Tab("Confidence"):
        confidence_tab(demo, SIMULATED)
    with gr.Tab("Metric card"):
        gr.HTML(card_html(ROOT, os.environ.get("SPACE_ID")), elem_id="card")
demo.queue(default_concurrency_limit=VISITORS_AT_ONCE)

if __name__ == "__main__":
    demo.launch(
        theme=gr.themes.Default(
            primary_hue="blue",
            spacing_size="sm",
            font=["system-ui", "sans-serif"],
            font_mono=["ui-monospace", "monospace"],
        ),
        css=STYLESHEET + CARD_STYLE + WIDGET_STYLE,
        max_file_size=f"{MAX_MEGABYTES}mb",
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        prevent_thread_lock=True,
    )
    forget_idle_visitors(demo, KEEP_MINUTES * 60)
    demo.block_thread()
