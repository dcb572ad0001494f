"""What plays a seat, and how it is asked for moves."""
