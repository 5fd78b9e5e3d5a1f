"""Adapters for Hugging Face datasets, models, Trainers and processes. The Hub loads them with the metric."""
