"""Any container of a table, as columns of text."""
