"""A hospital's export, made into a table of the user's own."""
