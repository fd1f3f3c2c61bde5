"""The panel in a browser, over a world that the test drives."""

import contextlib
import threading

from playwright.sync_api import expect

from demo.cast import add_repositories
from demo.server import ConsoleServer
from talon_conformance.operating import Operator


class Panel:
    def __init__(self, page, operator, server):
        self.page, self.operator, self.server = page, operator, server
        self.world = operator.world
        self.list = page.get_by_role("region", name="Runs", exact=True)
        self.rows = self.list.get_by_role("link")
        self.detail = page.get_by_role("region", name="Selected run")
        self.heading = self.detail.get_by_role("heading", level=3)
        self.log = page.get_by_role("region", name="Log", exact=True)
        self.messages = page.locator(".talon-messages")
        self.issue = page.get_by_label("Issue", exact=True)

    def open(self, run=None):
        self.page.goto(self.server.url + (f"#talon?run={run.id}" if run else ""))

    def log_in(self, name):
        self.page.goto(f"{self.server.url}login/{name}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choice(self, name):
        return self.page.get_by_role("combobox", name=name)

    def row(self, issue):
        return self.rows.filter(has_text=f"Issue {issue} in")

    def submit(self, issue):
        self.issue.fill(str(issue))
        self.issue.press("Enter")

    def launch(self, issue):
        self.submit(issue)
        expect(self.heading).to_contain_text(f"Issue {issue} in")

    @contextlib.contextmanager
    def acting(self):
        """Act on the world while the page is open. Then the worker gets time to notice."""
        with self.server.lock:
            yield
        self.let_worker_look()

    def let_worker_look(self):
        with self.server.lock:
            self.world.advance(5)

    def run_count(self):
        with self.server.lock:
            return len(self.operator.listed())

    def posts(self):
        """A list that gains the last word of each POST's path from now on."""
        sent = []

        def note(request):
            if request.method == "POST":
                sent.append(request.url.rpartition("/")[2])

        self.page.on("request", note)
        return sent

    def hold(self, pattern):
        """From now on these requests get no answer. Gives the list that collects them."""
        held = []
        self.page.route(pattern, lambda route: held.append(route))
        return held

    def lose_answer(self, pattern, status=None):
        """The next such request reaches the server. The page gets `status`, or nothing."""

        def lose(route):
            route.fetch()
            route.fulfill(status=status, body="<h1>Gateway</h1>") if status else route.abort()

        self.page.route(pattern, lose, times=1)


@contextlib.contextmanager
def served(world, page, **console):
    """Boots the host feature, and serves it in the demo's console or in the one that is given."""
    operator = Operator(world)
    add_repositories(operator)
    operator.boot()
    with ConsoleServer(world, **console) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield Panel(page, operator, server)
        server.shutdown()
