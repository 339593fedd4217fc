"""How quickly the window answers, against the limits that it is meant to keep.

It needs a display: on a server, run it under ``xvfb-run``. It measures in processes of its own, so
that opening a widget includes its imports, and the first stain that of torch.
"""

import json
import os
import statistics
import subprocess
import sys
import time

from timing import Row

PLUGIN = "napari-virtual-histology"


def run():
    import npe2

    widgets = npe2.PluginManifest.from_distribution(PLUGIN).contributions.widgets
    openings = [row for widget in widgets for row in measure_apart(widget.display_name)]
    name, seconds, limit = max(openings, key=lambda row: row[1])
    yield Row(
        f"Opening the slowest of {len(widgets)} widgets ({name})", seconds, "the limit", limit
    )
    for job, seconds, limit in measure_apart():
        yield Row(job, seconds, "the limit", limit)


def measure_apart(*arguments):
    command, environment = [sys.executable, __file__, *arguments], {"NAPARI_CONFIG": ""}
    output = subprocess.check_output(command, env=os.environ | environment)
    return [json.loads(line) for line in output.splitlines()]


def measure(opened=None):
    """The time that the widget `opened` takes to open, or with none all the other times."""
    import napari
    import numpy as np
    from qtpy.QtCore import QEventLoop, QTimer
    from qtpy.QtWidgets import QPushButton

    viewer = napari.Viewer(show_welcome_screen=False)
    viewer.window.resize(1280, 800)

    def spin(until=lambda: True):
        """Run the event loop; return how long that took, and its longest pause."""
        loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        timer.timeout.connect(lambda: len(ticks) > 3 and until() and loop.quit())
        timer.start(1)
        loop.exec()
        timer.stop()
        return ticks[-1] - ticks[0], float(np.diff(ticks).max())

    def timed(action):
        start = time.perf_counter()
        action()
        spin()
        return time.perf_counter() - start

    def dock(name):
        viewer.window.remove_dock_widget("all")
        return viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]

    def click(widget, text):
        (button,) = [each for each in widget.findChildren(QPushButton) if each.text() == text]
        QTimer.singleShot(0, button.click)

    def finish(widget):
        return spin(lambda: not widget.runner.busy)

    def drag(slider, values):
        return statistics.median(timed(lambda v=v: slider.setValue(v)) for v in values)

    if opened:
        viewer.open_sample(PLUGIN, "srs_brain")
        spin()
        yield opened, timed(lambda: dock(opened)), 0.5
        viewer.close()
        return

    from napari_virtual_histology.phantoms.srs import srs_phantom
    from napari_virtual_histology.plugin.layers import show

    show(viewer, srs_phantom(2048, seed=91).image)
    spin()  # napari draws it
    widget = dock("Stain")
    spin()
    click(widget, "Stain")
    yield (
        "Longest pause in the first stain of 2048², torch's import included",
        finish(widget)[1],
        0.1,
    )
    widget.comparison.mode.value = "Swipe"
    spin(lambda: len(viewer.layers) == 4)
    moves = [(300 + 10 * n, 600 + 10 * n) for n in range(9)]
    yield "Swipe slider at 2048², drawing included", drag(widget.comparison.edges, moves), 0.05

    for name, slider in (("Unmix", "k"), ("Render", "protein")):
        widget = dock(name)
        del viewer.layers[2:]
        click(widget, name)
        finish(widget)
        seconds = drag(getattr(widget, slider).slider, range(40, 49))
        yield f"{name} slider at 2048², drawing included", seconds, 0.05

    viewer.layers.clear()
    planes = srs_phantom((5, 1024, 1024), pixel_size=0.354, seed=92).image
    show(viewer, planes.replace(data=np.tile(planes.data, (1, 25, 1, 1))))
    widget = dock("Stain")
    spin()
    click(widget, "Stain")
    first = spin(lambda: len(viewer.layers) == 3 and viewer.layers[2].thumbnail[..., :3].any())
    yield "First stained plane of 125 × 1024² on screen", first[0], 1.0
    steps = [timed(lambda z=z: viewer.dims.set_current_step(0, z)) for z in range(50, 59)]
    yield "Stepping through its planes meanwhile", statistics.median(steps), 0.05
    viewer.close()


if __name__ == "__main__":
    for result in measure(*sys.argv[1:]):
        print(json.dumps(result), flush=True)
