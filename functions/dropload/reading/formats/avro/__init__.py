"""Avro container files, whose values have types of their own."""
