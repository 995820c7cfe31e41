"""Speaker embeddings, from the first layer of Whisper's encoder."""
