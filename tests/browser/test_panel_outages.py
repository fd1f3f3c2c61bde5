"""The server hangs, or the network drops."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

API_CALLS = "**/api/talon/**"
REFRESH_MS = 2000


def open_on_a_running_run(panel):
    run = panel.operator.launch(issue=7)
    run.engine().print("Planning\n")
    panel.open(run)
    expect(panel.log).to_have_text("Planning")
    expect(panel.button("Pause")).to_be_visible()
    return run


def expect_stale(panel):
    expect(panel.heading).to_contain_text("last seen running")
    expect(panel.row(7)).to_contain_text("last seen running")
    expect(panel.list.get_by_role("status").first).to_contain_text("Stale")
    expect(panel.log).to_have_text("Planning")


def expect_fresh(panel):
    expect(panel.heading).to_contain_text("completed")
    expect(panel.row(7)).to_contain_text("completed")
    expect(panel.page.get_by_text("Stale")).to_have_count(0)


def test_dropped_network_keeps_what_is_loaded(panel):
    panel.operator.accept(issue=8).control("cancel")
    run = open_on_a_running_run(panel)
    panel.page.context.set_offline(True)
    with panel.acting():
        run.engine().finish()
    expect_stale(panel)
    panel.row(8).click()
    expect(panel.heading).to_have_text("Issue 8 in Kite cancelled")
    panel.row(7).click()
    panel.page.context.set_offline(False)
    expect_fresh(panel)


def test_hung_server_gets_one_request_for_each_thing_until_that_is_given_up(panel):
    clock = panel.page.clock
    clock.install()
    run = open_on_a_running_run(panel)
    held = panel.hold(API_CALLS)
    expect_stale(panel)
    clock.run_for(2 * REFRESH_MS)
    with panel.acting():
        run.engine().finish()
    expect_stale(panel)
    paths = [urlsplit(route.request.url).path for route in held]
    assert len(paths) == len(set(paths)) == 3
    panel.page.route(API_CALLS, lambda route: route.continue_())
    clock.run_for(20_000)
    expect_fresh(panel)


def test_launch_that_hangs_ends_as_unconfirmed(panel):
    panel.page.clock.install()
    panel.open()
    panel.hold("**/runs?unless_active=*")
    panel.hold("**/launches/*")
    panel.submit(7)
    expect(panel.messages).to_contain_text("Launching")
    panel.page.clock.run_for(20_000)
    expect(panel.messages).to_contain_text("unconfirmed: the server does not answer")
