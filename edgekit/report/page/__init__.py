"""Results, runs and studies as one HTML file, and their tables as CSV and Markdown."""
