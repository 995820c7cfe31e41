"""Generates tables and figures from result files."""
