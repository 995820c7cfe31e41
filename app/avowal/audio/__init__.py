"""From uploaded bytes to the features that the models read."""
