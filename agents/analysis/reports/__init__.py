"""A tournament or a review as an HTML file."""
