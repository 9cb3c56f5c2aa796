"""Solvers that spread the labels of seeds over a grid."""
