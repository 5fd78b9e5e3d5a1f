"""Reads the raw answers of a language model (LLM)."""
