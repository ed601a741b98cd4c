"""Which items stand on which forms, and what each is."""
