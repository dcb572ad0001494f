"""Child processes: starting one, talking to it by a deadline, and ending all that it started."""
