"""The entry point through which a Sovereign finds the setup step before any agent has booted."""

from kestrel_sdk.features.contributions import SetupStepRegistration

from talon_reference.config.env_file import setup_step


def steps() -> tuple[SetupStepRegistration, ...]:
    return (setup_step("talon-reference"),)
