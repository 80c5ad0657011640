"""From predictions to `metrics.json`, and the leak finder."""
