"""Guards refuse a file whose every value is valid, but which is wrong as a whole. There is a file for each rule.

A rule is a function of the file's profile and the deliveries before it. It does no I/O of its own.
"""
