"""What a finance team reads at a close, for any date, from the daily totals."""
