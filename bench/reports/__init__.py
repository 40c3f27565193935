"""Turns the measurements into a table, JSON, a chart and verdicts."""
