"""Simulated testing programs, for planning a design and for trying equate out."""
