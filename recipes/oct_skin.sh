#!/bin/sh
# Make the shipped model oct-skin:  recipes/oct_skin.sh SKIN_JPG OUTPUT.safetensors [OPTIONS]
# oct_skin_pairs.py says what SKIN_JPG is. OPTIONS go to `train pix2pix`, and overrule those below.
set -eu
here=$(dirname "$0") micrograph=$1 model=$2
shift 2
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

python "$here/oct_skin_pairs.py" "$micrograph" "$work/pairs"
python -m napari_virtual_histology train pix2pix "$work/pairs" --pixel-size 2 -o "$model" \
    --batch 8 --crop 96 --adversarial 0.4 --learning-rate 7e-4 --steps 20000 "$@"
python "$here/oct_skin_card.py" "$micrograph" "$model"
