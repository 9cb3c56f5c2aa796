"""Exact minimum cuts of grids and sparse graphs; docs/maxflow.md describes the algorithm."""
