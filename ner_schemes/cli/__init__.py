"""Runs the `ner-schemes` command: it parses the arguments, calls a command from `jobs`, and prints the outcome."""
