"""From a run and a few examples to a saved predictor."""
