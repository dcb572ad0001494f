"""Comparing agents: schedules, statistics, stored results and reports."""

from agents.arena import statistics as statistics
