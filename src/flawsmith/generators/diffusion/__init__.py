"""The diffusion family: one trainer and one sampler, of which each method is a recipe."""
