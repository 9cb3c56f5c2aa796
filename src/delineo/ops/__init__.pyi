from .ordering import ascending as ascending
from .unionfind import components as components
