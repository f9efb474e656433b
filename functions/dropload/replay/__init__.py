"""`undo` and `reload`: making a table again from the files in the archive."""
