"""Holds, which reserve money on one account until captured, released or expired."""
