"""Studies made of whole trainings: several seeds of one method, and sweeps of settings."""
