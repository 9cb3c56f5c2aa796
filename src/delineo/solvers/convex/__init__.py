"""The primal-dual solver of convex energies."""
