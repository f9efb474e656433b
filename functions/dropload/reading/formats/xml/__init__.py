"""XML, in which one repeating element holds each row."""
