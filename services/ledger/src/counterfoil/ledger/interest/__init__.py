"""Products, and the interest that their accounts earn or pay."""
