"""The result tables, what may be shown of them, and whether they may be used."""
