"""Shows results to people: as text, Markdown, LaTeX, CSV, JSON, HTML and plots."""
