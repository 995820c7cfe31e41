"""Perceived sincerity from audio."""
