"""The figures and rows of each section. Its words are in the template of the same name."""
