"""Training with Stable-Baselines3. Its public names are those of `agents`."""
