from talon_conformance.suite.staging import LAUNCH_PATHS, WITH_FILING, each
from talon_conformance.vocabulary import Talon

OTHER_PATHS = {name: launch for name, launch in LAUNCH_PATHS.items() if name != "claim"}
INDIRECT = each(
    "launch", {name: it for name, it in WITH_FILING.items() if name not in ("claim", "batch")}
)


def health(talon: Talon) -> object:
    result = talon.tool("talon_health")
    return result.data.get("status") if result.status != "ok" else "ok"
