"""What a person sees of long work and of its results, in a terminal or in a notebook."""
