"""The program that runs on a board. The host sends its source at each login.

It runs before anything is installed there, so it uses the standard library alone.
"""
