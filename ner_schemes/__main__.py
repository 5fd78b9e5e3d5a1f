"""Runs the command line for `python -m ner_schemes`."""

from ner_schemes.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
