"""The segmentation methods. `segment` reaches each by its name."""

from delineo.segmentation.boykov_jolly import graph_cut
from delineo.segmentation.methods import METHODS, segment

__all__ = ["METHODS", "graph_cut", "segment"]
