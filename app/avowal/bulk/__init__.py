"""`avowal score`: corpora and recordings, with no server."""
