"""Pretrained backbones and the training loop."""
