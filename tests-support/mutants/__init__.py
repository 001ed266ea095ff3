"""`make mutants`: plants defects in a copy of the source, and shows that a test fails on each."""
