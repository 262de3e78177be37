"""Metrics, estimates with intervals, and paired comparisons. Nothing here reads a file or runs an agent."""
