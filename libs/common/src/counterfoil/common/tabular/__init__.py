"""Tables as people save them: their separators, amounts and dates. Nothing is guessed."""
