"""Trains, evaluates and exports the models that `avowal` serves."""
