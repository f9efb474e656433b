"""JSON lines, and JSON documents that hold one object for each row."""
