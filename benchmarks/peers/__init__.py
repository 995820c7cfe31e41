"""Baseline servers for these models. Each runs as its own process: python -m benchmarks.peers.NAME."""
