"""Implements the Gradio app.

Start reading at `tools`, which lists the app's tools. `widgets` lays out a tool, and `running` turns what a visitor
entered into HTML. Only `widgets` and `sessions` import Gradio, so everything else can be tested without it.
"""
