from .arrivals import Arrivals as Arrivals
from .discovery import find_layout as find_layout
from .discovery import is_mosaic as is_mosaic
from .layout import Grid as Grid
from .layout import Layout as Layout
from .recognition import are_tiles as are_tiles
from .stitching import stitch as stitch
from .stitching import summary as summary
