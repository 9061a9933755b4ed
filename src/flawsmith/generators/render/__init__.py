"""Defects from physics: a relief under a lamp, and a void under X-rays."""
