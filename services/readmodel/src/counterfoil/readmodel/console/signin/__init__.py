"""Who is at the browser."""
