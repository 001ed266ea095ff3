"""Simulated counterparties. They speak the real protocols, and keep records of their own."""
