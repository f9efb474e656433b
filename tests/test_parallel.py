import threading

import pytest

from dropload.core import parallel
from dropload.core.parallel import in_parallel


class Clocks:
    """Stands in for the `time` module. Only the work moves it on."""

    worked = waited = 0.0

    def thread_time(self):
        return self.worked

    def perf_counter(self):
        return self.worked + self.waited


@pytest.mark.parametrize(("working", "waiting", "done_here"), [(0.005, 0.001, 20), (0.005, 0.03, 1), (0, 0.002, 3)])
def test_threads_take_over_only_work_that_mostly_waits(monkeypatch, working, waiting, done_here):
    monkeypatch.setattr(parallel, "time", clocks := Clocks())

    def work(number):
        clocks.worked += working
        clocks.waited += waiting
        return number, threading.current_thread()

    numbers, threads = zip(*in_parallel(work, range(20)), strict=True)
    assert numbers == tuple(range(20))
    assert threads.count(threading.current_thread()) == done_here
