"""An `Image` as napari layers, and back.

Each channel is a layer of its own. The layers remember the image they came from, so they stay one
`Source` however they are renamed or reordered. Spacing lives in the layers' scale and units, where
napari and its users can see and change it.
"""

from .showing import LayerData, close_layers, focus_canvas, guard_removals, layer_data, remove, show
from .source import Source, link, on_grid, placement, share_spacing, sources

__all__ = [
    "LayerData",
    "Source",
    "close_layers",
    "focus_canvas",
    "guard_removals",
    "layer_data",
    "link",
    "on_grid",
    "placement",
    "remove",
    "share_spacing",
    "show",
    "sources",
]
