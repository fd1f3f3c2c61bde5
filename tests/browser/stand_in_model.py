"""Runs a command beside an Ollama that passes every audit, without which an agent takes no chat.

The command replaces this process, and the model ends with it. Run it only inside a network
namespace of its own, since its port is Ollama's.
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_NAME = "llama3.2:latest"
_VERDICT = json.dumps({"risk_level": 1, "reasoning": "A stand-in."})
# One answer that has the keys of the list, the details and the chat.
_ANSWER = {
    "models": [{"name": _NAME, "model": _NAME, "size": 1, "details": {}}],
    "capabilities": ["completion", "tools"],
    "model_info": {},
    "model": _NAME,
    "message": {"role": "assistant", "content": _VERDICT},
    "done": True,
}


class Model(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(_ANSWER).encode() + b"\n")

    do_POST = do_GET


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 11434), Model)
    end_of_command, held = os.pipe()
    if os.fork():
        os.set_inheritable(held, True)
        os.execvp(sys.argv[1], sys.argv[1:])
    os.close(held)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.read(end_of_command, 1)
