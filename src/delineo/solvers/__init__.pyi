from .maxflow.graph import Graph as Graph
from .maxflow.grid import Grid as Grid
from .maxflow.grid import mincut as mincut
