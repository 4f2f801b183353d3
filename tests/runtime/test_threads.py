"""Ctrl-C reaches work on the pool's threads."""

import os
import signal
import threading
import time

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from veilmine._runtime.blas import one_blas_thread
from veilmine._runtime.threads import check_stop, parallel_map

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def poll(_):
    for _ in range(10_000):
        check_stop()
        time.sleep(0.001)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_ctrl_c_ends_every_task_before_its_last_step(monkeypatch, threads):
    monkeypatch.setenv("VEILMINE_THREADS", threads)
    before, finished = set(threading.enumerate()), []
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    ctrl_c = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            ctrl_c.start()
            list(parallel_map(lambda number: finished.append(poll(number)), range(4)))
    finally:
        ctrl_c.join()
        signal.signal(signal.SIGINT, handler)
    assert not finished
    assert set(threading.enumerate()) <= before


def test_blas_has_one_thread_until_the_last_of_overlapping_blocks_ends():
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}
