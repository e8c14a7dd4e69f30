"""Turns reports and labels into tokens: the vocabulary, pseudo-reports and translations."""
