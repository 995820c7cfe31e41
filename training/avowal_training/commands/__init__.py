"""The options of each `avowal-train` command."""
