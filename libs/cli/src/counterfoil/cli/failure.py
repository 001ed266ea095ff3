class Failure(Exception):
    """Ends a command with one line that says what went wrong and what to do about it."""
