"""Serializes results: as tables, a Praat TextGrid or an HTML report."""
