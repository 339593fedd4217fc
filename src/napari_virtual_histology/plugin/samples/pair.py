"""A virtual stain and the true H&E of the same simulated section, to compare."""

import numpy as np

from ...phantoms.srs import srs_phantom
from ...progress import Progress
from ..jobs import import_torch
from ..layers import LayerData, layer_data
from ..waiting import wait_for


def srs_pair() -> list[LayerData]:
    return wait_for(_stain, "Staining a phantom…") or []


def _stain(progress: Progress) -> list[LayerData]:
    import_torch()
    from ...staining import stain

    phantom = srs_phantom(seed=2)
    true = phantom.he()
    turned = true.replace(data=np.rot90(true.data), name="True H&E phantom")  # as on a slide
    return [*layer_data(turned), *layer_data(stain(phantom.image, progress=progress))]
