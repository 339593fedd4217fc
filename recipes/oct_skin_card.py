"""Measure a trained oct-skin on unseen phantoms, and give it the card that it ships with.

python recipes/oct_skin_card.py SKIN_JPG MODEL.safetensors
"""

import sys
from dataclasses import replace
from pathlib import Path

from napari_virtual_histology.models import Model, load_model, save_model

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from oct_quality import Bench

if __name__ == "__main__":
    micrograph, path = map(Path, sys.argv[1:])
    model = load_model(path)
    scores = Bench(model, select=False, micrograph=micrograph).score_phantoms()
    card = replace(
        model.card,
        name="oct-skin",
        label="trained on simulated OCT; under 50 µm is texture",
        caveat="Trained on simulated OCT only. Detail under 50 µm is texture, not cells.",
        training_data="Simulated OCT of simulated skin, with H&E pieced together from one real "
        f"section of normal epidermis (Kilbad, public domain). {model.card.training_data}",
        quality={what: round(float(figure), 3) for what, figure in scores},
    )
    save_model(Model(model.network, card), path, overwrite=True)
    print(card.quality)
