"""Ids, events and edge sets."""
