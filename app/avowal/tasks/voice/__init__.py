"""The one pass of Whisper that the belief and sincerity models share."""
