"""What becomes of each occurrence. It is decided once, and then read from the record."""
