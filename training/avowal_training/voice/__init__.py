"""The voice head of the belief model, and the speech that both acoustic heads train on."""
