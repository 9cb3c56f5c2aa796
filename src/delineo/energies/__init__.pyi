from .mrf import MRF as MRF
