from .boundary import crofton_weights as crofton_weights
from .boundary import edge_weights as edge_weights
from .contrast import Features as Features
from .mixtures import Mixture as Mixture
from .region import LabelCosts as LabelCosts
from .region import against_the_best as against_the_best
from .region import given_by_probabilities as given_by_probabilities
from .region import learnt_from_strokes as learnt_from_strokes
