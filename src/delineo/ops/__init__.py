"""Array operations that several methods share."""
