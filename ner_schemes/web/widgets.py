"""The widgets and the wiring that the tabs share."""

import json
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

import gradio as gr
from gradio.state_holder import SessionState

from ner_schemes.messages import InputError
from ner_schemes.options import Option
from ner_schemes.render.pages import error_panel
from ner_schemes.web.inputs import CONTROLS, FOUND, OF_FILES, choices_of, without_scratch
from ner_schemes.web.results import as_control

_ALWAYS_SHOWN = ("mode", "entity_types")
WIDGET_STYLE = """
.code textarea { font-family: var(--font-mono); }
.html-container { padding: 0 !important; }
.upload button .wrap {
  flex-direction: row; font-size: var(--text-md); gap: 0.4rem; min-height: 3.6rem; padding-top: 1.6rem;
}
.upload button .wrap .icon-wrap { display: none; }
.examples label { font-size: var(--text-sm) !important; padding: 0.2rem 0.5rem !important; }
.rerun { display: none !important; }
.ner summary { cursor: pointer; font-size: 0.85rem; }
.ner.ner pre { max-height: 16rem; overflow: auto; overflow-wrap: anywhere; user-select: all; white-space: pre-wrap; }
.ner.ner .downloads { margin-top: 0.8rem; }
@media (max-width: 32rem) { .app { padding: 0.6rem !important; } }
"""


def file_widget(label: str, name: str, several: bool = True) -> gr.File:
    return gr.File(label=label, file_count="multiple" if several else "single", elem_id=name, elem_classes="upload")


def example_widget(names: Sequence[str]) -> gr.Radio:
    return gr.Radio(list(names), label="Examples", container=False, elem_classes="examples")


def control_row(names: Sequence[str], **starting_text: str) -> dict[str, Any]:
    with gr.Row():
        return {name: _control(CONTROLS[name], starting_text.get(name, "")) for name in names}


def _control(option: Option, text: str) -> Any:
    if choices := choices_of(option):
        kind = gr.Radio if len(choices) == 2 else gr.Dropdown
        return kind(list(choices), value=choices[0], label=option.label, min_width=200)
    return gr.Textbox(text, label=option.label, placeholder=_hint(option), max_lines=1, min_width=200)


def _hint(option: Option) -> str:
    if option.example:
        return f"such as {option.example}"
    if option.default is not None:
        return str(option.default)
    return ", ".join(option.choices) or option.unset or FOUND


def option_widgets(names: Sequence[str]) -> dict[str, Any]:
    """A control for each of a job's settings, with the rarer ones folded away."""
    widgets = control_row(_ALWAYS_SHOWN)
    with gr.Accordion("More options", open=False):
        widgets |= control_row([name for name in names if name not in (*_ALWAYS_SHOWN, *OF_FILES)])
        gr.Markdown("How the files are read. `A,B` gives the references and the predictions each their own value.")
        return widgets | control_row(OF_FILES)


def typed_into(controls: Mapping[str, Any], values: Mapping[Any, Any]) -> dict[str, str]:
    return {name: (values[widget] or "").strip() for name, widget in controls.items()}


def keep_current(
    show: Callable[[dict[Any, Any]], Any],
    failed: Callable[[str], Any],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    button: gr.Button,
) -> None:
    """Reruns at every change of an input. Any fault replaces the result, with what `failed` makes of its message."""
    assert button.elem_id, "it names the hidden button below"

    def run(values: dict[Any, Any]) -> Any:
        try:
            return show(values)
        except InputError as error:
            return failed(error_panel(without_scratch(error.worded(as_control))))
        except Exception:
            logging.getLogger(__name__).exception("No result")
            return failed(error_panel("This is a fault of the app. The command line may say more."))

    # Changes that come together would each send a request, whose answers could arrive in any order. So the
    # browser waits for a pause and presses one hidden button, if the values really differ.
    name = f"rerun-{button.elem_id}"
    rerun = gr.Button(elem_id=name, elem_classes="rerun")
    after_a_pause = f"""(...values) => {{
        const spelled = list => JSON.stringify(list.map(value => value === 0 ? 0 : value || ""));
        const own = window["{name} state"] ??= {{sent: spelled({json.dumps([widget.value for widget in inputs])})}};
        clearTimeout(own.timer);
        own.timer = setTimeout(() => {{
            const button = document.getElementById("{name}"), now = spelled(values.slice(0, {len(inputs)}));
            if (button && now !== own.sent) {{ own.sent = now; button.click(); }}
        }}, 250);
    }}"""
    gr.on([widget.change for widget in inputs], None, list(inputs), None, js=after_a_pause)
    triggers = [button.click, rerun.click]
    gr.on(triggers, run, set(inputs), list(outputs), trigger_mode="always_last", show_progress="minimal")


def leave_example(example: gr.Radio, triggers: Sequence[Any]) -> None:
    """An example never enters the visitor's boxes, so it cannot replace their text or be scored against it."""
    gr.on(triggers, None, None, example, js="() => null")


def keep_in_browser(blocks: gr.Blocks, name: str, widgets: Sequence[Any], first: Any = None) -> None:
    """Restores the widgets after a reload, from this browser tab's storage. The first starts with the value `first`."""
    key = json.dumps(f"ner-schemes {name} {len(widgets)}")
    restore = f"""(_, ...values) => {{
        window[{key}] = true;
        try {{ return JSON.parse(sessionStorage[{key}]); }} catch {{ return [{json.dumps(first)}, ...values]; }}
    }}"""
    save = f"""(...values) => {{
        try {{ if (window[{key}]) sessionStorage[{key}] = JSON.stringify(values); }} catch {{}}
    }}"""
    blocks.load(None, list(widgets), list(widgets), js=restore)
    gr.on([widget.change for widget in widgets], None, list(widgets), None, js=save)


def forget_idle_visitors(blocks: gr.Blocks, seconds: float) -> None:
    """Gradio keeps each session's last inputs and outputs, also after its page closes. Call this once it runs."""

    def watch() -> None:
        holder = blocks.state_holder
        while blocks.is_running:
            for session, used in list(holder.time_last_used.items()):
                if (datetime.now() - used).total_seconds() > seconds * 0.95:
                    with holder.lock:
                        holder.session_data[session] = SessionState(blocks)
                        holder.time_last_used.pop(session, None)
            time.sleep(seconds * 0.02)

    threading.Thread(target=watch, daemon=True).start()
