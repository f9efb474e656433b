"""What a file can be wrapped in: compression, zip and PGP."""
