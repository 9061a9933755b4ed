"""Adversarial networks, small enough to train on a processor."""
