"""Players that are made from other players."""
