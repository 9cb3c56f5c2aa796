"""The `delineo` command. Nothing that it imports at start-up may import Numba or SciPy."""
