"""Instants, wall times, zones, sets of moments, and how people write them."""
