"""The Gradio app. `tools` lists what it offers, and only `widgets` imports Gradio."""
