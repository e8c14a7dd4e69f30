"""The one beam search, and the reports that it writes."""
