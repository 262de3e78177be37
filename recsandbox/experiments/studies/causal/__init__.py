"""Causal discovery on the simulated log, and interventions that test it."""
