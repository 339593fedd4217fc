"""Score a trained model and save it as the shipped one, with its card: ``write_card.py MODEL``."""

import sys
from dataclasses import replace
from pathlib import Path

from napari_virtual_histology import models
from napari_virtual_histology.models.catalogue import SHIPPED

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from srs_quality import Bench

STORY = (
    "Brain: 28 planes of one specimen, a cleared human brain block (Liu et al., Science Advances "
    "2024), with the averaged stains of a teacher network. The teacher learned by SRC-GAN from the "
    "published virtual stains of 14 of them, and from real paraffin H&E of glioma (TCGA, through "
    "SBU-BMI). Agreement with the published stains is not ground truth. Fresh tissue: 3 gastric "
    "fields from the same laboratory, with model-labelled and pasted nuclei and painted targets. "
    "Neither set of SRS images has a stated licence. Also simulated tissue."
)
CAVEAT = "Learned from one brain specimen and three gastric fields. For research, not diagnosis."

if __name__ == "__main__":
    model = models.load_model(sys.argv[1])
    bench = Bench(model, select=False)
    scores = [*bench.score_agreement(), next(bench.score_fresh())]
    card = replace(
        model.card,
        name="srs-brain",
        training_data=STORY,
        caveat=CAVEAT,
        quality={what: round(float(figure), 3) for what, figure in scores},
    )
    models.save_model(replace(model, card=card), SHIPPED / "srs-brain.safetensors", overwrite=True)
    print(card.quality)
