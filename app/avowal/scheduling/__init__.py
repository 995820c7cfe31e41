"""Shares the models among concurrent callers: batching, priorities, health and metrics."""
