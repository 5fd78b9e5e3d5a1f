"""The Gradio app. Only `widgets` and the modules named `*_tab` or `*_tabs` import Gradio."""
