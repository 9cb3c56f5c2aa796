"""Behaviour of whole processes: imports, caches, forks, signals and the ways kernels can run."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import delineo as dl
from tests.maxflow.truth import random_grid

PROJECT = Path(__file__).parents[1]
TINY_CUT = "import delineo as dl; print(dl.__file__, dl.mincut([3, 1, -3], [2]).flow)"


def python(*arguments, **environment):
    environment = {"PYTHONPATH": str(PROJECT), **os.environ, **environment}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["segment", "--help"],
        ["--version"],
        ["methods"],
        ["minimize", "--help"],
        ["denoise", "--help"],
        ["measure", "--help"],
        ["learn", "--help"],
    ],
)
def test_help_imports_neither_numba_nor_scipy(arguments):
    imports = python("-X", "importtime", "-m", "delineo", *arguments)
    modules = {line.split("|")[-1].strip().split(".")[0] for line in imports.splitlines()}
    assert "delineo" in modules
    assert not modules & {"numba", "scipy", "sklearn"}


def test_the_second_process_compiles_nothing(tmp_path):
    logs = [
        python("-c", TINY_CUT, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_DEBUG_CACHE="1") for _ in "12"
    ]
    assert "data saved" in logs[0]
    assert "data loaded" in logs[1]
    assert "data saved" not in logs[1]


def test_no_writable_cache():
    Path("file").touch()  # not even root can make a folder in a file
    assert python("-c", TINY_CUT, NUMBA_CACHE_DIR="file/cache").endswith(" 2\n")


def test_a_zipped_package():
    archive = shutil.make_archive("package", "zip", PROJECT / "src", "delineo")
    path, flow = python("-c", f"{TINY_CUT}; dl.samples.brain()", PYTHONPATH=archive).split()
    assert ("package.zip" in path, flow) == (True, "2")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_solve():
    script = """
import multiprocessing, delineo as dl
from tests.maxflow.truth import random_grid
def flow():
    with dl.threads(2):
        return dl.mincut(*random_grid((600, 600), 4, "weak")).flow
expected = flow()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(flow).get(120) == expected)
"""
    assert "True" in python("-c", script)


def test_two_callers_at_once():
    problems = [random_grid((500, 500), 4, kind) for kind in ("weak", "seeds")] * 2
    with ThreadPoolExecutor(4) as pool:
        flows = list(pool.map(lambda problem: dl.mincut(*problem).flow, problems))
    assert flows == [dl.mincut(*problem).flow for problem in problems]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_a_long_solve_and_leaves_the_old_file():
    script = """
import signal, sys, numpy as np, delineo as dl
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs inherit it ignored
from delineo.cli import app, terminal
terminal._SECONDS_BETWEEN_LINES = 0
rng = np.random.default_rng(0)
dl.write("a.npy", rng.random((200, 200, 200), np.float32))
sys.exit(app.main("segment a.npy --probabilities a.npy --smoothness 3 -o old.npy".split()))
"""
    Path("old.npy").write_text("old")
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, text=True
    ) as child:
        assert any("flow to place" in line for line in child.stderr)
        child.send_signal(signal.SIGINT)
        try:
            _, last_words = child.communicate(timeout=120)
        finally:
            child.kill()
    assert (child.returncode, "Traceback" in last_words) == (130, False)
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "old.npy"]
    assert Path("old.npy").read_text() == "old"


def test_ctrl_c_at_any_moment_leaves_the_pool_working():
    script = """
import faulthandler, signal, _thread, threading, delineo as dl
from delineo.runtime.threads import parallel_map
faulthandler.dump_traceback_later(120, exit=True)
signal.signal(signal.SIGINT, signal.default_int_handler)
with dl.threads(3):
    for trial in range(200):
        ready = threading.Lock()
        ready.acquire()
        threading.Thread(target=lambda: (ready.acquire(), _thread.interrupt_main())).start()
        try:
            ready.release()
            while True:
                assert parallel_map(abs, [-1, -2, -3]) == [1, 2, 3]
        except KeyboardInterrupt:
            pass
print("done")
"""
    assert "done" in python("-c", script)


@pytest.mark.parametrize(
    ("name", "tests"),
    [("maxflow/test_exact.py", "brute"), ("segmentation/test_pitfalls.py", "eight_bit or single")],
)
def test_kernels_also_run_interpreted(name, tests):
    path = str(PROJECT / "tests" / name)
    assert " passed" in python("-m", "pytest", "-qx", path, "-k", tests, NUMBA_DISABLE_JIT="1")


def test_a_thread_can_finish_its_work_while_python_exits():
    script = """
import threading
from delineo.runtime.threads import parallel_map, threads
def late():
    threading.main_thread().join()
    with threads(2):
        print(parallel_map(abs, [-1, -2]))
threading.Thread(target=late).start()
"""
    assert python("-c", script).strip() == "[1, 2]"
