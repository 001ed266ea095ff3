"""The people and firms that we hold money for."""
