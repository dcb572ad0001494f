"""Comparing agents: schedules, statistics, stored results and reports."""
