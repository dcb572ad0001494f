"""What several kinds of player are built on."""
