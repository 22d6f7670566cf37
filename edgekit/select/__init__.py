"""Scoring predictions, and choosing among plans."""
