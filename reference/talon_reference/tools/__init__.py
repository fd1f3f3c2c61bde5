"""The tools that the agent's model can call, with one module for each subject.

A tool is a method with `@talon_tool`, in a `ToolGroup`. To add one, put it in the group that fits,
or write a new group and list it in `Tools` below.
"""

from talon_reference.tools.filing import FilingTools
from talon_reference.tools.github_write import GitHubWriteTools
from talon_reference.tools.health import HealthTools
from talon_reference.tools.jobs import JobTools
from talon_reference.tools.launch import LaunchTools
from talon_reference.tools.settings import SettingsTools
from talon_reference.tools.stale_work import StaleWorkTools
from talon_reference.tools.triggers import TriggerTools
from talon_reference.tools.verify import VerifyTools
from talon_reference.tools.workspaces import WorkspaceTools


class Tools(
    FilingTools,
    GitHubWriteTools,
    HealthTools,
    JobTools,
    LaunchTools,
    SettingsTools,
    StaleWorkTools,
    TriggerTools,
    VerifyTools,
    WorkspaceTools,
):
    """Every tool. The SDK finds them as methods of the feature, which inherits this."""
