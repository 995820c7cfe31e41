"""Speaker commitment from audio and a transcript."""
