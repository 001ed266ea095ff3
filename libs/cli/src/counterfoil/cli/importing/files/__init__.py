"""Each format is read into tables of text, so that one set of rules serves them all."""
