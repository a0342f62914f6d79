from .eigenspace import Eigenspace as Eigenspace
from .errors import InputError as InputError
from .estimate import Estimate as Estimate
from .floor import FloorGrid as FloorGrid
from .map import Map as Map
from .optics import Optics as Optics
from .tracker import Tracker as Tracker
