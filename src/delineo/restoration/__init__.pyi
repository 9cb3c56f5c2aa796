from .methods import METHODS as METHODS
from .methods import denoise as denoise
from .total_variation import tv as tv
