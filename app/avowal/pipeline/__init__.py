"""Takes a clip or a whole recording through decoding, segmentation and the models."""
