"""Throws the projections away and folds them again from the owners' history."""
