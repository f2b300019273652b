"""Logs from files and tables, and the named data sets."""
