"""The payments that are under way on an account, for which its closing must wait."""
