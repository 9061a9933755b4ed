"""MF-GNN: a few-shot classifier over a graph of images."""
