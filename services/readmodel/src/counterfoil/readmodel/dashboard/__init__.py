"""The page that shows the book live."""
