"""The HTTP service, and its page for people."""
