"""Outside programs as players, and the processes in which they run."""
