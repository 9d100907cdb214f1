"""Tagging: a label for each word of a text, at several levels."""
