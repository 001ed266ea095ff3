"""Prices: corridors and rates, and quotes that hold the funds until they expire."""
