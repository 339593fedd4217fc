"""How far pictures are from real H&E, in the features of a pretrained encoder."""

import numpy as np
import torch
from gather import in_standard_colours, resampled
from torch.nn import functional as F
from transformers import AutoModel

MEAN, SD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def patches(pictures, step, side=112, um=0.5):
    """Squares (N, 3, side, side) from 0 to 1 of (rgb, pixel size) pictures, all in like colours."""
    found = []
    for rgb, pixel_size in pictures:
        rgb = torch.from_numpy(in_standard_colours(resampled(rgb, pixel_size, um))) / 255
        found.append(rgb.unfold(0, side, step).unfold(1, side, step).flatten(0, 1))
    return torch.cat(found)


def kernel_distance_to(real):
    """A function from `patches` to their unbiased MMD² from the `real` ones, with KID's kernel."""
    encoder = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    @torch.inference_mode()
    def features(squares):
        batches = (F.interpolate(batch, (224, 224), mode="bicubic") for batch in squares.split(32))
        return torch.cat([encoder((x - MEAN) / SD).pooler_output for x in batches]).double().numpy()

    def mean_kernel(a, b):
        kernel = (a @ b.T / a.shape[1] + 1) ** 3
        return kernel[~np.eye(len(a), dtype=bool)].mean() if a is b else kernel.mean()

    wanted = features(real)

    def distance(squares):
        made = features(squares)
        return mean_kernel(made, made) + mean_kernel(wanted, wanted) - 2 * mean_kernel(made, wanted)

    return distance
