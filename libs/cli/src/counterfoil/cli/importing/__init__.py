"""`counterfoil import`: read everything, check everything, then write. `run` is the way in."""
