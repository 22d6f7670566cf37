"""The HTTP service, and its drawing page."""
