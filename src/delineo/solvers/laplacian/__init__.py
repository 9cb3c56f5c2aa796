"""Solves Laplacian systems by conjugate gradients and aggregation multigrid."""
