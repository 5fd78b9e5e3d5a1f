"""Connects the library to Hugging Face datasets, Trainers and runs with several processes."""
