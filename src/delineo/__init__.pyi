from . import samples as samples
from . import segmentation as segmentation
from . import solvers as solvers
from .core.errors import DelineoWarning as DelineoWarning
from .core.errors import InputError as InputError
from .core.geometry import Geometry as Geometry
from .core.image import Image as Image
from .core.neighbourhood import neighbour_offsets as neighbour_offsets
from .core.results import Cut as Cut
from .core.results import Segmentation as Segmentation
from .core.results import Solution as Solution
from .energies.mrf import MRF as MRF
from .io.formats import read as read
from .io.formats import write as write
from .runtime.reporting import progress as progress
from .runtime.threads import threads as threads
from .segmentation.methods import segment as segment
from .segmentation.textures import texture_features as texture_features
from .solvers.discrete.local import gibbs as gibbs
from .solvers.discrete.methods import minimize as minimize
from .solvers.maxflow.graph import Graph as Graph
from .solvers.maxflow.grid import Grid as Grid
from .solvers.maxflow.grid import mincut as mincut

__version__: str
from .segmentation.session import Session as Session
