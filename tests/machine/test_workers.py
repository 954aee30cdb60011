"""Time limits hold inside C and from any thread, and no worker is left behind."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jobs
import pytest
from support import GALLERY, ROOT

import derive
from derive import limits, workers


def test_the_inner_limit_fires_and_the_outer_survives():
    with pytest.raises(derive.TimeLimit, match="1.5 s"), limits.time_limit(1.5):
        with pytest.raises(derive.TimeLimit, match="0.01 s"), limits.time_limit(0.01):
            jobs.spin()
        jobs.spin()


def test_an_inner_block_cannot_catch_the_outer_limit():
    with pytest.raises(derive.TimeLimit, match="0.05 s"), limits.time_limit(0.05):
        jobs.in_turn(jobs.spin, jobs.spin)


@pytest.mark.parametrize("work", [jobs.spin, jobs.stuck])
def test_the_limit_holds_from_any_thread(work):
    with ThreadPoolExecutor(2) as threads:
        slow = threads.submit(workers.run, partial(jobs.within, 0.1, work))
        quick = threads.submit(workers.run, partial(jobs.within, 60, int))
        assert isinstance(slow.exception(), derive.TimeLimit) and quick.result() == 0


def test_a_block_that_is_stuck_or_crashes_costs_the_others_nothing():
    work = partial(jobs.in_turn, int, jobs.spin, jobs.stuck, str, jobs.crash, list)
    late, lost = str(derive.TimeLimit.after(0.3)), "the computation crashed, or ran out of memory"
    assert workers.run(work, resume=True) == [0, late, late, "", lost, []]


def test_each_item_has_its_own_outcome():
    with workers.each(partial(jobs.within, 0.3), [jobs.stuck, int]) as arriving:
        found = dict(arriving)
    assert found[int] == 0 and isinstance(found[jobs.stuck], derive.TimeLimit)


def test_leaving_early_stops_the_rest():
    with workers.each(partial(jobs.within, None), [int, jobs.stuck, jobs.stuck], 2) as arriving:
        assert next(arriving) == (int, 0)


def test_a_fault_in_a_worker_is_raised():
    with pytest.raises(TypeError, match="has no len"):
        workers.run(partial(len, 1))


def test_one_worker_serves_question_after_question():
    study, worker = derive.load(GALLERY / "all_or_none.toml"), workers.run(os.getpid)
    assert study.ask("total_errors").value(c=0.5, g=0) == 2
    assert workers.run(os.getpid) == worker != os.getpid()


def test_a_worker_follows_the_current_folder(tmp_path, monkeypatch):
    workers.run(int)
    monkeypatch.chdir(tmp_path)
    assert workers.run(Path.cwd) == tmp_path.resolve()


def eventually(test):
    return any(test() or time.sleep(0.05) for _ in range(1200))


def gone(pid):
    try:
        return " Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


linux = pytest.mark.skipif(sys.platform != "linux", reason="it looks for processes in /proc")


@linux
def test_a_worker_that_died_while_idle_is_replaced():
    os.kill(dead := workers.run(os.getpid), signal.SIGKILL)
    assert eventually(lambda: gone(dead)) and workers.run(os.getpid) != dead


@linux
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.parametrize(
    "module, function, arguments",
    [("cli.ask", "_answer", ["ask", "c"]), ("build.driver", "_product", ["build"])],
    ids=["ask", "build"],
)
def test_no_worker_outlives_a_command(tmp_path, name, module, function, arguments):
    script = f"import jobs, signal, derive.cli, derive.{module} as m\n"
    script += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += f"m.{function} = jobs.announced\nderive.cli.main()"
    command, *rest = arguments
    process = subprocess.Popen(
        [sys.executable, "-c", script, command, GALLERY / "all_or_none.toml", *rest],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}", "XDG_CACHE_HOME": "cache"},
    )
    assert eventually((tmp_path / "began").exists)
    process.send_signal(getattr(signal, name))
    assert process.wait(60) != 0
    assert eventually(lambda: gone((tmp_path / "began").read_text()))
    assert os.listdir(tmp_path) == ["began"]


@linux
def test_no_worker_outlives_a_script(python):
    done = python("-c", "import os, derive.workers as w; print(w.run(os.getpid))")
    assert done.stderr == "" and gone(int(done.stdout))
