"""Studies made of whole trainings: several seeds, sweeps, and comparisons of methods."""
