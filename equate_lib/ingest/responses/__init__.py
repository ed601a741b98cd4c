"""Response files, in every layout, as scored students."""
