"""The demo's repositories, and the people who may log in."""

from talon_conformance.operating import OPERATOR, Operator
from talon_conformance.vocabulary import REPO
from talon_simulator.console import Login

LOGINS = {
    "operator": OPERATOR,
    "watcher": Login("watcher", actions=("catalog.read", "run.read", "artifact.read")),
    "globex": Login("stranger", "globex", boundaries=("yard",)),
}
"""By the name in `/login/NAME`: one who may do all, one who may only read, and another tenant."""

_SECOND_REPO = "acme/glider"


def add_repositories(operator: Operator) -> None:
    """Gives the first tenant a second repository, and clones that and the other tenant's."""
    git, repositories = operator.world.git, operator.console.setup.catalog["repositories"]
    place = {"github": _SECOND_REPO, "path": str(git.workspace_path(_SECOND_REPO))}
    repositories.append(
        repositories[0] | {"repository_id": "glider", "display_name": "Glider", "private": place}
    )
    for row in repositories:
        if row["private"]["github"] != REPO:
            git.provision(row["private"]["github"])
