"""Closing the books through a day, so that nothing more can be dated in it, and reopening."""
