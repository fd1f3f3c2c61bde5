"""Serves Sovereign's own console files, and answers the few requests that it needs to start."""

import json
from pathlib import Path

from demo.server import Handler
from support import call
from talon_simulator import calls

KEY = "the-operators-key"
_AGENT = {"name": "Wren", "status": "online"}
_WHERE = "import importlib.util as it; print(it.find_spec('kestrel_sovereign').origin)"
# Only the console of a host with many agents loads the panels of host features.
_MANY_AGENTS = "<script>window.KESTREL_UI_CONFIG = {multiAgentHost: true}</script>"


def console_files(installation):
    return Path(call(installation.python, "-c", _WHERE).strip()).with_name("static")


class SovereignHandler(Handler):
    def do_GET(self):
        if self.path == "/":
            page = Path(self.directory, "index.html").read_text()
            self._send(200, page.replace("</head>", f"{_MANY_AGENTS}</head>"), "text/html")
        else:
            self.path = self.path.removeprefix("/static")
            super().do_GET()

    def do_POST(self):
        """As in the demo, every request for the API or for a feature's files ends here."""
        if self.path.startswith("/api/") and self.headers.get("x-api-key") != KEY:
            self._send(401, json.dumps({"detail": "no API key"}))
        elif self.path == "/api/host/ui/contributions":
            self._send(200, json.dumps({"contributions": [self._contribution()]}))
        elif self.path == "/api/agents":
            self._send(200, json.dumps({"mode": "multi_agent", "agents": [_AGENT]}))
        elif self.path.endswith("/api/ui/capabilities"):
            self._send(200, json.dumps({"capabilities": {}}))
        else:
            super().do_POST()

    def _contribution(self):
        with self.server.lock:
            surface = self.server.world.console.ask(calls.Surface())
        name, ui = surface["name"], surface["ui"]
        files = {
            kind: [f"/host/features/{name}/static/{file}" for file in ui[kind]]
            for kind in ("modules", "css")
        }
        return {"feature": name, "capability": ui["capability"], **files}

    def _send(self, status, text, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())
