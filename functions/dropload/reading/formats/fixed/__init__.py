"""Fixed-width text, in which each column has its own characters of every line."""
