"""Tables as LaTeX, CSV, Markdown and terminal text."""
