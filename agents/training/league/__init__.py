"""The learner's opponents, and its games against them."""
