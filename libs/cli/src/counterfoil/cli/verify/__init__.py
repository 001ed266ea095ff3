"""The audit of everything, safe on a live system."""
