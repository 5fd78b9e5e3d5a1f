"""Deletes the data of visitors who have been idle.

Gradio keeps the last value of every component for each session, including pasted text. It also keeps every result
that a browser never fetched. It has no public way to delete either, so this module uses Gradio's internals. No other
module does, and tests/web/test_app_sessions.py fails if those internals change.
"""

import gc
import threading
import time
from datetime import datetime

import gradio as gr
from gradio.state_holder import SessionState

_CHECKS_PER_PERIOD = 50


def forget_idle_visitors(blocks: gr.Blocks, seconds: float) -> None:
    """Start a thread that deletes each visitor's data within `seconds` of their last action. Launch the app first."""
    pause = seconds / _CHECKS_PER_PERIOD

    def watch() -> None:
        while blocks.is_running:
            # A visitor may pass the limit just after a check, so two pauses are taken off to keep the promise.
            forget_sessions(blocks, idle_seconds=seconds - 2 * pause)
            time.sleep(pause)

    threading.Thread(target=watch, daemon=True).start()


def forget_sessions(blocks: gr.Blocks, idle_seconds: float) -> None:
    """Delete the values and the unfetched results of each session that has been idle for over `idle_seconds`."""
    holder = blocks.state_holder
    for session, last_used in list(holder.time_last_used.items()):
        if (datetime.now() - last_used).total_seconds() > idle_seconds:
            with holder.lock:
                holder.session_data[session] = SessionState(blocks)
                holder.time_last_used.pop(session, None)
            blocks._queue.pending_messages_per_session.pop(session, None)
            gc.collect()  # results hold reference cycles, and their temporary folders must go now
