#!/bin/sh
# Trains srs-brain on what gather.py and simulate.py put in WORK:  train.sh WORK MODEL
# A stage whose result is there is skipped, and one that was stopped goes on.
set -eu
work=$1 model=$2

stage() {
  output=$1 sources=$2
  shift 2
  [ -e "$output" ] && return
  [ -e "${output%.*}.checkpoint" ] && set -- "$@" --resume
  for source in $sources; do set -- "$@" --srs "$work/$source"; done
  python -m napari_virtual_histology train src-gan --pixel-size 0.5 --seed 0 -o "$output" "$@"
}

# A source that is named twice is drawn twice as often.
stage "$work/teacher.safetensors" "brain brain brain brain fresh fresh phantom" --from scratch \
  --pairs "$work/published" --pairs "$work/painted" --he "$work/he" --he-pixel-size 0.5 \
  --batch 24 --crop 128 --learning-rate 1e-3 --anchor 0.92 --adversarial 0.35 --steadiness 3 \
  --critic-scale 2 --steps 16000
[ -e "${model%.*}.checkpoint" ] || python "$(dirname "$0")/distil.py" "$work" "$work/teacher.safetensors"
# A longer or hotter run forgets the teacher's crisp edges.
stage "$model" "brain brain brain brain edited fresh fresh fresh phantom phantom" \
  --from "$work/teacher.safetensors" --pairs "$work/distilled" --adversarial 0 \
  --batch 10 --crop 112 --learning-rate 3e-4 --steadiness 3 --steps 12000
