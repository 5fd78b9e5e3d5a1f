"""What the Gradio app does with its inputs. Nothing here imports Gradio or keeps a visitor's data."""
