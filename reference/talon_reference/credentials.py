"""Which child process gets which secrets."""

import os

TOKEN_NAMES = ("GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PAT")
NO_TOKEN = "no GitHub token: set GH_TOKEN, GITHUB_TOKEN or GITHUB_PAT for the agent"

_SECRET_PREFIXES = (
    *("KESTREL_", "JWT_", "ANTHROPIC_", "CLAUDE_", "CLAUDECODE", "OPENAI_", "AZURE_", "GEMINI_"),
    *("GOOGLE_", "VERTEX_", "GROQ_", "XAI_", "OPENROUTER_", "MISTRAL_", "COHERE_", "DEEPSEEK_"),
    *("TOGETHER_", "FIREWORKS_", "REPLICATE_", "PERPLEXITY_", "HUGGINGFACE_", "HF_", "AWS_"),
    *("OLLAMA_", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", *TOKEN_NAMES),
)


def token_source() -> str | None:
    return next((name for name in TOKEN_NAMES if os.environ.get(name, "").strip()), None)


def github_token() -> str | None:
    source = token_source()
    return os.environ[source].strip() if source else None


def without_secrets() -> dict[str, str]:
    """The environment for git and for test commands, which run a repository's own code."""
    return {k: v for k, v in os.environ.items() if not k.startswith(_SECRET_PREFIXES)}
