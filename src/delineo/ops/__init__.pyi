from .filters import Blur as Blur
from .linear import covariance as covariance
from .ordering import ascending as ascending
from .regions import Likeness as Likeness
from .regions import merge as merge
from .regions import split as split
from .unionfind import components as components
