PYTHON ?= python3
BIN := .venv/bin
# OpenGL needs a real X server, so start one where there is no display.
LINUX := $(filter Linux,$(shell uname))
HEADLESS := $(if $(DISPLAY)$(WAYLAND_DISPLAY),,$(LINUX))
SCREEN := $(if $(HEADLESS),xvfb-run -a -s "-screen 0 1440x900x24")

.PHONY: install system demo test lint benchmark screenshots

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[all,test,lint]"
	touch $@

system:
	$(if $(LINUX),@sh .ci/system-packages)

demo: install $(if $(HEADLESS),,system)
	$(BIN)/virtual-histology stain sample_data/srs_brain.ome.tif -o output/srs_brain_he.ome.tif --overwrite
	$(if $(HEADLESS),@echo "There is no display to open napari on.",$(BIN)/virtual-histology open sample_data/srs_brain.ome.tif output/srs_brain_he.ome.tif)

test: install system
	OMP_NUM_THREADS=1 $(SCREEN) $(BIN)/pytest --quiet $(if $(HEADLESS),--numprocesses 2 --dist loadfile)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers are for comparison only. Without --no-deps they would replace packages that we need.
benchmark: install system
	$(BIN)/pip install --quiet --no-deps --requirement benchmarks/peers.txt
	$(SCREEN) $(BIN)/python benchmarks/run.py $(ONLY)

screenshots: install system
	$(SCREEN) $(BIN)/python docs/screenshots.py $(ONLY)
