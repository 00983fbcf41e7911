"""Changing events, holidays and rules in the standard tables, and moving them in and out of files."""
