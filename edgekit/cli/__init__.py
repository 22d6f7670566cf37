"""The command line: a thin file for each command, imported only when that command runs."""
