"""The standard benchmark: its tasks, their environments, the scoring and the references."""
