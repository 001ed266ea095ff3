"""Payments between regions, through a pair of clearing accounts."""
