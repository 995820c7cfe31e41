"""Trained models on disk, and the base models that they pin."""
