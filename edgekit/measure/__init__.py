"""Timing and memory, measured in fresh processes on the device."""
