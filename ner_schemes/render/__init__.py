"""Results as text, HTML and plots. The command line and the app share all of it."""
