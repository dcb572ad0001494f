"""What a network is told about a move, as kernels."""
