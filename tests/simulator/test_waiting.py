"""Every ordinary way to wait runs on virtual time, or holds it still."""

import os
from types import SimpleNamespace

import pytest

from talon_conformance.suite.staging import each
from talon_simulator._kernel import processes, real_timers
from talon_simulator._threads import Thread
from talon_simulator.clock import DAY, HOUR
from talon_simulator.errors import TargetFault
from talon_simulator.simulator import Simulator

TIMEOUTS = {
    "sleep": "time.sleep(600)",
    "event": "threading.Event().wait(600)",
    "lock": "lock = threading.Lock(); lock.acquire(); lock.acquire(timeout=600)",
    "semaphore": "threading.Semaphore(0).acquire(timeout=600)",
    "wait-for": "c = threading.Condition(); c.acquire(); c.wait_for(lambda: False, 600)",
    "queue": "queue.Queue().get(timeout=600)",
    "simple-queue": "queue.SimpleQueue().get(timeout=600)",
    "future": "concurrent.futures.Future().result(600)",
    "timer": "timer = threading.Timer(600, int); timer.start(); timer.join()",
    "join": "t = threading.Thread(target=time.sleep, args=[9999]); t.start(); t.join(600)",
    "select": "select.select([os.pipe()[0]], [], [], 600)",
    "poll": "select.poll().poll(600_000)",
    "epoll": "select.epoll().poll(600)",
    "socket": "a, b = socket.socketpair(); a.settimeout(600); a.recv(1)",
    "process-queue": "multiprocessing.Queue().get(timeout=600)",
    "process-semaphore": "multiprocessing.Semaphore(0).acquire(timeout=600)",
    "child": "subprocess.run(['sleep', '600'])",
    "childs-output": "subprocess.check_output(['sleep', '10m'])",
    "childs-timeout": "subprocess.run(['sleep', 'infinity'], capture_output=True, timeout=600)",
    "real-childs-timeout": "subprocess.run(['/bin/sleep', '9999'], timeout=600)",
    "system": "os.system('sleep 600')",
    "fork": "p = multiprocessing.get_context('fork').Process(target=time.sleep, args=[600])"
    "; p.start(); p.join()",
    # The default from Python 3.14 on.
    "forkserver": "context = multiprocessing.get_context('forkserver')"
    "; concurrent.futures.ProcessPoolExecutor(1, context).submit(time.sleep, 600).result()",
    "pool": "multiprocessing.Pool(1).apply(time.sleep, [600])",
}
CALLERS = {
    "loop": "wait()",
    "executor": "await asyncio.to_thread(wait)",
    "joined-thread": "t = threading.Thread(target=wait); t.start(); t.join()",
    "anyio": "import anyio; await anyio.to_thread.run_sync(wait)",
}


@each("caller", CALLERS)
@each("timeout", TIMEOUTS)
def test_timeout_takes_its_virtual_time(run, world, timeout, caller):
    run(f"""
        def wait():
            try:
                {timeout}
            except (TimeoutError, queue.Empty, subprocess.TimeoutExpired):
                pass
        {caller}
    """)
    assert world.clock.seconds == pytest.approx(600, abs=0.001)


ENDED_EARLY = {
    "event": ("it = threading.Event()", "it.wait(600)", "it.set()"),
    "simple-queue": ("it = queue.SimpleQueue()", "it.get(timeout=600) is None", "it.put(None)"),
    "select": (
        "r, w = os.pipe()",
        "select.select([r], [], [], 600)[0] == [r]",
        "os.write(w, b'x')",
    ),
    "rlock": ("it = threading.RLock(); it.acquire()", "it.acquire(timeout=600)", "it.release()"),
}


@each("way", ENDED_EARLY)
def test_wait_ends_when_what_it_waits_for_happens(run, world, way):
    prepare, wait, end = way
    assert run(f"""
        {prepare}
        waiting = asyncio.ensure_future(asyncio.to_thread(lambda: {wait}))
        await asyncio.sleep(5)
        {end}
        return await waiting
    """)
    assert world.clock.seconds == pytest.approx(5, abs=0.1)


WORK = {
    "thread": """
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        work = lambda: (sum(range(3_000_000)), loop.call_soon_threadsafe(done.set))
        threading.Thread(target=work).start()
        await done.wait()
    """,
    "process-pool": """
        with concurrent.futures.ProcessPoolExecutor(2) as pool:
            await asyncio.get_running_loop().run_in_executor(pool, sum, range(3_000_000))
    """,
    "spawned-pool": """
        spawning = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(1, spawning) as pool:
            await asyncio.wrap_future(pool.submit(sum, range(3_000_000)))
    """,
    "child-on-the-real-clock": """
        await asyncio.to_thread(subprocess.run, ["/bin/sleep", "0.3"], capture_output=True)
    """,
    "helper-that-was-idle": """
        pipe = subprocess.PIPE
        helper = await asyncio.create_subprocess_exec(
            sys.executable, "-c", "input(); print(sum(range(3_000_000)))", stdin=pipe, stdout=pipe
        )
        await asyncio.sleep(0.000001)
        helper.stdin.write(b"go\\n")
        await helper.stdout.readline()
    """,
}


@each("work", WORK)
def test_time_stands_still_for_work(run, world, work):
    run(work)
    assert world.clock.seconds < 0.001


def test_forkservers_worker_inherits_no_file_and_reads_the_worlds_clock(run, world):
    held, now, there = run("""
        lock = open("held.lock", "w")
        context = multiprocessing.get_context("forkserver")
        with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
            pid = pool.submit(os.getpid).result()
            files = [os.readlink(it.path) for it in os.scandir(f"/proc/{pid}/fd")]
            await asyncio.sleep(100)
            return "held.lock" in str(files), time.time(), pool.submit(time.time).result()
    """)
    assert (held, there) == (False, pytest.approx(now, abs=0.01))


def test_long_scratch_path_leaves_room_for_sockets(installation_that_runs_code, tmp_path):
    (scratch := tmp_path / ("long " * 40)).mkdir()
    code = (
        "import multiprocessing\n"
        "async def body():\n"
        "    with multiprocessing.Manager() as manager: return manager.list([7])[0]"
    )
    with (
        Simulator(scratch=scratch) as simulator,
        simulator.world(installation_that_runs_code) as world,
    ):
        world.agent.boot()
        assert world.agent.tool("run_code", code=code).data == {"value": 7}


def test_child_that_sleeps_often_gets_no_more_virtual_time_than_it_sleeps(run, world):
    run("""
        script = "import time\\nfor _ in range(5): time.sleep(0.05)"
        child = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
        await asyncio.wait_for(child.wait(), 1)
    """)
    assert world.clock.seconds <= 0.25


IDLE = {
    "queue-consumer": "feature.kept = asyncio.ensure_future(asyncio.to_thread(queue.Queue().get))",
    "process-pool": "feature.kept = concurrent.futures.ProcessPoolExecutor(2); "
    "feature.kept.submit(int)",
    "reader": "feature.kept = subprocess.Popen(['cat'], stdin=subprocess.PIPE)",
    "long-sleeper": "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(3600)'])",
    "poller": "subprocess.Popen([sys.executable, '-c', 'import time\\nwhile 1: time.sleep(.05)'])",
    "heartbeat": "threading.Thread(target=exec, args=['import time\\nwhile 1: time.sleep(.1)'])"
    ".start()",
    "second-loop": "threading.Thread(target=asyncio.new_event_loop().run_forever).start()",
}


@each("helper", IDLE)
def test_idle_helper_lets_time_pass(run, world, helper):
    run(helper)
    world.advance(HOUR)
    world.advance(DAY, stride=HOUR)
    assert run("return time.monotonic() - 1000") == HOUR + DAY


def test_second_event_loop_is_on_virtual_time(run, world):
    run("await asyncio.to_thread(asyncio.run, asyncio.sleep(600))")
    assert world.clock.seconds == pytest.approx(600, abs=0.002)


def test_alarm_is_on_virtual_time(run, world):
    run("""
        rang = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGALRM, rang.set)
        signal.alarm(600)
        await rang.wait()
    """)
    assert world.clock.seconds == 600


@pytest.mark.parametrize("clock", ["time.monotonic", "time.time"])
@pytest.mark.parametrize("pause", ["pass", "time.sleep(0)", "await asyncio.sleep(0)"])
def test_time_creeps_under_code_that_spins_on_a_deadline(run, world, clock, pause):
    run(f"""
        deadline = {clock}() + 2
        while {clock}() < deadline:
            {pause}
    """)
    assert world.clock.seconds == pytest.approx(2, abs=0.11)


def test_sleep_of_no_time_never_looks_like_a_wait(run):
    """The world would take a host that it found asleep there twice for a blocked one."""
    assert (
        run("""
        import resource
        naps = lambda: resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        before = naps()
        for _ in range(1000):
            time.sleep(0)
        return naps() - before
    """)
        < 10
    )


@pytest.mark.parametrize("sleeps", [20, 400], ids=["briefly", "like-a-daemon"])
def test_main_thread_that_sleeps_in_c_gets_no_more_virtual_time_than_it_sleeps(run, world, sleeps):
    run(f"""
        import ctypes
        for _ in range({sleeps}):
            ctypes.CDLL(None).usleep(30_000)
    """)
    assert world.clock.seconds <= sleeps * 0.03


def test_main_thread_that_sleeps_in_c_lets_a_timer_come_due(run, world):
    run("""
        import ctypes
        timer = threading.Timer(0.2, int)
        timer.start()
        while timer.is_alive():
            ctypes.CDLL(None).usleep(30_000)
    """)
    assert world.clock.seconds == pytest.approx(0.2, abs=0.06)


def test_fork_reads_the_worlds_clock(run, world):
    run("feature.pool = concurrent.futures.ProcessPoolExecutor(1); feature.pool.submit(int)")
    world.advance(HOUR)
    assert run("return feature.pool.submit(time.time).result()") == world.clock.now.timestamp()


def test_deadlock_fails_at_once_and_shows_where(run):
    with pytest.raises(TargetFault, match="no answer in two virtual hours") as failed:
        run("lock = threading.Lock(); lock.acquire(); lock.acquire()")
    assert 'File "<the test\'s code>", line 3 in body' in failed.value.details


def test_program_on_the_real_clock_is_remembered_for_doctor(run, talon_simulator):
    run("await asyncio.to_thread(subprocess.run, ['/bin/sleep', '0.321'])")
    assert "/bin/sleep 0.321" in talon_simulator.sleepers.commands


def test_wrappers_that_poll_their_engines_let_time_pass(run, world):
    run("""
        script = "import subprocess, time; child = subprocess.Popen(['sleep', '600'])\\n"
        script += "while child.poll() is None: time.sleep(0.001)"
        starting = (asyncio.create_subprocess_exec(sys.executable, "-Sc", script) for _ in range(8))
        for wrapper in await asyncio.gather(*starting):
            await wrapper.wait()
    """)
    assert world.clock.seconds == pytest.approx(600, abs=0.1)


def test_thread_that_sleeps_now_and_then_is_never_taken_for_a_daemon(monkeypatch):
    real = SimpleNamespace(seconds=0)
    monkeypatch.setattr(real_timers, "time", SimpleNamespace(monotonic=lambda: real.seconds))
    sleepers, process = real_timers.Sleepers(), processes.inspect(os.getpid())
    timers = real_timers.RealTimers(sleepers, watchdog_s=30)
    for burst in range(3):
        sleeps = (Thread(1, b"S", bytes([burst, number])) for number in range(2))
        held = [timers.holds_time(process, each, 0.01, has_news=False) for each in sleeps]
        assert (held, timers.end_turn()) == ([True, False], 0.01)
        timers.end_turn()  # the world comes to rest without it
        real.seconds += 60
    assert sleepers.daemons == set()
