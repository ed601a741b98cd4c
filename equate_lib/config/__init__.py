"""The YAML config and its schema."""
