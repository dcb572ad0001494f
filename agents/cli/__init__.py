"""The `osprey` command."""
