"""Formats, headers, columns and times."""
