"""The stages that take the place of listing and reading for rows that are pulled from a source."""
