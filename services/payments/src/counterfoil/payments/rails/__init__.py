"""The ways in and out of the bank. Each folder here is a rail: see `model` and `hosting`."""
