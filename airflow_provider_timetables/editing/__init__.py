"""Changing events and holidays in the standard tables, and moving them in and out of files."""
