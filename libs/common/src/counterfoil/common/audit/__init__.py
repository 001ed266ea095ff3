"""Who did what. It is read from the rows that the writes themselves made, so it cannot differ
from what was committed, and a transfer or a payment pays nothing for it."""
