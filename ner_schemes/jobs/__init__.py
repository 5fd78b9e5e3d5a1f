"""Holds the jobs that the command line and the app share, with one module for each command.

A command's module has everything about it: its help, example, arguments and settings, the function that does the job,
and the `run` function that the command line calls. To add a command, write such a module and list it in `catalog.py`.
"""
