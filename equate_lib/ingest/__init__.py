"""A test's responses, map and parameter files, read and checked once."""
