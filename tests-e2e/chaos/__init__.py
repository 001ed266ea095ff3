"""Strikes a whole stack with faults while clients use it, and checks the history afterwards."""
