"""Decodes image files, and caches their pixels and a frozen backbone's features."""
