"""The figures that the read model serves."""
