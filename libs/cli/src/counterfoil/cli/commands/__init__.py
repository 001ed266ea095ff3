"""The commands' names, options and output. The work is done elsewhere."""
