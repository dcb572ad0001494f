"""What is found out about players: reviews, comparisons, exploitability, checks and datasets."""
