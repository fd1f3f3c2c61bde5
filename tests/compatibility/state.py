"""Stories that leave the reference with state, and a way to carry that state to another world."""

import hmac
import shutil

from talon_conformance.operating import Operator
from talon_conformance.suite.staging import finished_job
from talon_conformance.vocabulary import REPO, Talon

_WORLD = "<world>"


def agent_story(world):
    """Three jobs have been seen to end, a fourth ends while the agent is down; it is paused."""
    world.git.provision(REPO)
    talon = Talon(world).boot()
    talon.tool("talon_set_config", max_turns=61)
    finished_job(talon, 1)
    finished_job(talon, 2, "blocked")
    talon.claim(3).cancel()
    unseen = talon.claim(4)
    talon.tool("talon_pause")
    talon.agent.crash()
    unseen.engine.print("The fourth job's own words.\n")
    unseen.engine.finish()


def operator_story(world, words, model):
    """One run is over, one ends while the host is down, and one waits for its turn."""
    world.git.provision(REPO)
    operator = Operator(world)
    world.console.setup.catalog["presets"][0]["private"]["model"] = model
    operator.boot(worker_concurrency=1)
    over = operator.launch(issue=1)
    over.engine().print(f"{words} first\n")
    over.engine().finish()
    over.reach("succeeded")
    unseen, queued = operator.launch(issue=2), operator.accept(issue=3)
    operator.console.crash()
    unseen.engine().print(f"{words} second\n")
    unseen.engine().finish()
    return over, unseen, queued


def pack(world, paths):
    """Each file's mode and bytes, the latter as Latin-1 and without the world's own place."""
    return {
        str(path.relative_to(world.root)): {
            "mode": f"{path.stat().st_mode & 0o777:o}",
            "content": _moved(path, path.read_bytes(), world.root, _WORLD).decode("latin-1"),
        }
        for path in paths
    }


def unpack(world, packed, replacing):
    shutil.rmtree(replacing)
    for name, stored in packed.items():
        (path := world.root / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(stored["content"].encode("latin-1"))
        path.chmod(int(stored["mode"], 8))
    for path in (world.root / name for name in packed):
        path.write_bytes(_moved(path, path.read_bytes(), _WORLD, world.root))


def _moved(path, content, old, new):
    moved = content.replace(str(old).encode(), str(new).encode())
    if path.suffix != ".intent":
        return moved
    # An intent names its checkout under a checksum. This is how state 1 makes that.
    root, body = path.parents[1], moved.partition(b"\n")[2]
    named = bytes(path.relative_to(root)) + b"\0" + body
    seal = hmac.new((root / "intent.key").read_bytes(), named, "sha256")
    return seal.hexdigest().encode() + b"\n" + body
