"""Data sets and their splits. Nothing here needs torch."""
