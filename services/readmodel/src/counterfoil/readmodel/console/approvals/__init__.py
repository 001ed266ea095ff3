"""Manual journals, which one person proposes and another approves."""
