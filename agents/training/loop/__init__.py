"""The training loop, with its clock, its signals and its worker processes."""
