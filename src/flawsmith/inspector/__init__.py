"""The detector and segmenter: its training, its threshold and its answers."""
