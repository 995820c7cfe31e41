"""Reads users' transcripts and tables, and writes results."""
