"""The staff console. Figures come from projections; records and actions go to their owners."""
