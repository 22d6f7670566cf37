"""Bundles of model files that edgekit didn't train. Nothing here needs torch."""
