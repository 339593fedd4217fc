import gc
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from qtpy.compat import isalive
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QApplication

from napari_virtual_histology.errors import UserError
from napari_virtual_histology.plugin.widgets.base import Panel
from napari_virtual_histology.plugin.widgets.fields import Choice, NumberField, Slider


@pytest.fixture
def panel(viewer):
    panel = Panel(viewer)
    viewer.window.add_dock_widget(panel, name="test")
    return panel


def until(gate, result):
    def work(task):
        while not gate.wait(0.002):
            task(1, 4)
        return result

    return work


def test_parts_and_result_arrive_in_order_on_the_window_thread(panel, user):
    seen = []

    def work(task):
        task.send("first")
        task.send("second")
        return "last"

    def note(value):
        seen.append((value, threading.current_thread() is threading.main_thread()))

    panel.run(work, note, part=note)
    user.wait(panel)
    assert seen == [("first", True), ("second", True), ("last", True)]


def test_cancel_stops_the_worker_and_drops_its_result(panel, user, qtbot):
    results = []
    panel.run(until(threading.Event(), 1), results.append)
    qtbot.waitUntil(lambda: panel.progress.value() == 1)
    user.click(panel, "Cancel")
    user.wait(panel)
    assert (results, panel.status.text()) == ([], "Cancelled.")


def test_a_double_click_starts_one_job(panel, user):
    gate, starts = threading.Event(), []

    def start():
        starts.append(1)
        panel.run(until(gate, 1))

    button = panel.form.add("", panel.run_button("Go", start))
    user.click(button)
    user.click(button)
    gate.set()
    user.wait(panel)
    assert starts == [1]
    assert button.isEnabled()


def test_start_drops_the_stale_result_and_follow_skips_to_the_newest(panel, user):
    for method, expected in (("start", [4]), ("follow", [0, 4])):
        runner, results = panel.live_runner(), []
        for n in range(5):
            getattr(runner, method)(lambda task, n=n: time.sleep(0.01) or n, results.append)
        user.wait(panel)
        assert results == expected


def test_a_job_can_start_the_next_from_its_callback(panel, user):
    results = []
    panel.run(lambda task: 1, lambda n: panel.run(lambda task: n + 1, results.append))
    user.wait(panel)
    assert results == [2]


def test_an_error_is_shown_as_plain_text(panel, user):
    def work(task):
        raise UserError("<b>a.tif</b> is empty.")

    panel.run(work)
    user.wait(panel)
    assert panel.status.isVisible()
    assert panel.status.text() == "<b>a.tif</b> is empty."
    assert panel.status.textFormat() == Qt.TextFormat.PlainText


@pytest.mark.parametrize("field", [Choice, NumberField, Slider])
def test_the_wheel_changes_no_value(panel, user, field):
    arguments = {Choice: [{"a": 1, "b": 2}], NumberField: [9], Slider: [0, 1, 0.5]}[field]
    made, changes = panel.form.add("", field(*arguments)), []
    (made.valueChanged if field is NumberField else made.changed).connect(lambda: changes.append(1))
    where, buttons, keys = QPointF(5, 5), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
    turn = QPoint(), QPoint(0, -120)
    event = QWheelEvent(where, where, *turn, buttons, keys, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(getattr(made, "slider", made), event)
    assert not changes


def test_a_job_outlives_its_closed_widget_which_then_goes(panel, user, qtbot):
    gate, results = threading.Event(), []
    panel.run(until(gate, 7), results.append)
    user.close(panel)
    assert not panel.isVisible()
    gate.set()
    qtbot.waitUntil(lambda: not isalive(panel))
    assert results == [7]


def test_destroying_the_widget_ends_its_thread(panel, qtbot):
    before = threading.active_count()
    runner = panel.live_runner()
    runner.start(until(threading.Event(), 1))
    runner.deleteLater()
    qtbot.waitUntil(lambda: threading.active_count() <= before)


def test_a_hundred_jobs_leave_nothing_behind(panel, user):
    threads, interval, results = threading.active_count(), sys.getswitchinterval(), []
    for _ in range(100):
        panel.run(lambda task: np.ones(10), lambda array: results.append(weakref.ref(array)))
        user.wait(panel)
    gc.collect()
    assert [ref() for ref in results] == [None] * 100
    assert threading.active_count() <= threads
    assert sys.getswitchinterval() == pytest.approx(interval)
