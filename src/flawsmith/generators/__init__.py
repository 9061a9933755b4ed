"""Labelled synthetic defects. A method paints a crop; all else is shared."""
