"""Pure functions from labels and findings to figures."""
