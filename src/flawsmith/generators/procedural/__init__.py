"""Defects that are drawn from a description, and need no example."""
