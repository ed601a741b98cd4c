"""The Python interface: data frames in, data frames out, on the workflow's own engine."""
