"""The three models. Each has a spec, and the steps preprocess, model and postprocess."""
