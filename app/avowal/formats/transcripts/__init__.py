"""Timed transcripts: a module for each format, all parsed into the types in `cues`."""
