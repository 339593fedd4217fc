"""Copy the real training images, at 0.5 µm and in the model's colours: ``gather.py DATA WORK``."""

import sys
from pathlib import Path

import numpy as np
import PIL.Image
import sources
from scipy import ndimage

from napari_virtual_histology import srs
from napari_virtual_histology.staining.tints import GLASS, STANDARD, Palette
from napari_virtual_histology.training.srs_data import PIXEL_SIZE

PUBLISHED_GLASS = (232, 228, 230)
BLOOD = (216, 66, 116)


def resampled(rgb, pixel_size, to=PIXEL_SIZE):
    size = [round(length * pixel_size / to) for length in rgb.shape[1::-1]]
    return np.asarray(PIL.Image.fromarray(rgb[..., :3]).resize(size, PIL.Image.Resampling.LANCZOS))


def in_standard_colours(rgb, palette=None):
    return (palette or Palette.of(rgb)).recolour(rgb, STANDARD)


def with_red_blood(rgb):
    """The published stain leaves parts of a pool of blood purple. Make all of the pool red."""
    redness = ndimage.gaussian_filter(rgb[..., 0] - rgb[..., 2].astype(float), 6)
    pool = ndimage.grey_opening(ndimage.grey_closing(redness, 61), 25)
    share = 0.8 * ndimage.gaussian_filter(np.clip((pool - 30) / 15, 0, 1), 4)[..., None]
    green = rgb[..., 1:2] + 10.0
    grain = np.log(green / ndimage.gaussian_filter(green, (4, 4, 0))) * (0.3, 1, 0.6)
    return (rgb + share * (BLOOD * np.exp(grain) - rgb)).clip(0, 255).astype(np.uint8)


def save(rgb, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(rgb).save(path)


def main(data, work):
    stains = {}
    for plane, published in list(sources.brain_planes(data))[: -sources.SELECTION_PLANES]:
        colours = np.stack([0 * plane.data[0], *plane.data], axis=-1)
        save(resampled(colours, sources.BRAIN_PIXEL), work / "brain" / f"{plane.name}.png")
        if published is None:
            continue
        stain = resampled(published.data, sources.BRAIN_PIXEL) * np.divide(GLASS, PUBLISHED_GLASS)
        stains[plane.name] = stain.round().clip(0, 255).astype(np.uint8)
    palette = Palette.of(np.stack(list(stains.values())))
    for name, stain in stains.items():
        target = with_red_blood(in_standard_colours(stain, palette))
        save(target, work / "published" / f"{name}.png")
    for tile in sources.training_he(data):
        rgb = resampled(tile.data, tile.pixel_size[0])
        save(in_standard_colours(rgb), work / "he" / f"{tile.name}.png")
    for number in sources.TRAINING_FIELDS:
        field = srs.unmix(sources.gastric_field(data, number))
        signal = field.data / np.reshape(srs.measure_levels(field), (2, 1, 1))
        np.savez(
            work / f"gastric{number}.npz", signal=signal.astype(np.float16), um=field.pixel_size[0]
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
