"""A person uses `toolpen ui` in headless Chromium, while other processes call tools."""

import json
import shutil
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.async_api import Page, async_playwright, expect

from conftest import PATIENCE_SECONDS, REPOSITORY, TOOLPEN, Pen

# The page does not depend on how an MCP session opens.
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("pen", ["auto"], indirect=True)]
expect.set_options(timeout=PATIENCE_SECONDS * 1000)

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
HTML = "<img id=injected src=x onerror=alert(1)>"


@pytest.fixture
def address(pen: Pen):
    """What a running `toolpen ui` printed."""
    command = [TOOLPEN, "ui", "--no-open"]
    with subprocess.Popen(command, cwd=pen.workspace, env=pen.env, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


@pytest.fixture
async def page(address: str):
    """A tab that shows the inbox."""
    chromium = shutil.which("chromium") or pytest.fail("chromium is missing: run `tests/run tools`")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = await browser.new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        await page.goto(address)
        yield page
        await browser.close()


def call(pen: Pen, tool: str, *flags: str, **arguments) -> subprocess.CompletedProcess[str]:
    """Calls a tool with no terminal to ask at."""
    return subprocess.run(
        [TOOLPEN, "call", tool, json.dumps(arguments), *flags],
        cwd=pen.workspace,
        env=pen.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )


def status(url: str, form: dict[str, str] | None = None, **headers: str) -> int:
    """The status of a GET, or of a POST of `form`."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=PATIENCE_SECONDS)
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    connection.request("POST" if form else "GET", f"{parts.path}?{parts.query}", form and urlencode(form), headers)
    with connection.getresponse() as response:
        return response.status


async def press(page: Page, button: str) -> None:
    async with page.expect_navigation():
        await page.get_by_role("button", name=button, exact=True).click()


async def follow(page: Page, *links: str) -> None:
    for link in links:
        async with page.expect_navigation():
            await page.get_by_role("link", name=link, exact=True).first.click()


async def expect_as_text(page: Page, *texts: str) -> None:
    for text in texts:
        await expect(page.locator("main")).to_contain_text(text)
    assert await page.locator("#injected").count() == 0


async def test_an_edit_appears_live_is_approved_and_is_undone(pen: Pen, page: Page):
    (pen.workspace / "a.txt").write_text("stale\n")
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    navigations = []
    page.on("framenavigated", lambda frame: navigations.append(frame.url))
    async with pen.serve() as client:
        await client.call_tool("edit_file", {"path": "a.txt", "old": "stale", "new": "fresh"})
    await expect(page.locator(".removed")).to_have_text("-stale")
    await expect(page.locator(".added")).to_have_text("+fresh")
    assert navigations == []
    assert pen.files() == {"a.txt": "stale\n"}

    await press(page, "Approve")
    assert pen.files() == {"a.txt": "fresh\n"}

    await follow(page, "Activity", "edit_file")
    await press(page, "Undo")
    assert pen.files() == {"a.txt": "stale\n"}


async def test_the_model_reads_a_denial_made_by_keyboard(pen: Pen, page: Page):
    write = {"path": "a.txt", "content": "fresh\n"}
    async with pen.serve() as client:
        await client.call_tool("write_file", write)
        await page.get_by_role("button", name="Approve").focus()
        await page.keyboard.press("Tab")
        await page.keyboard.type("not today")
        async with page.expect_navigation():
            await page.keyboard.press("Enter")
        result = await client.call_tool("write_file", write)
    assert result.is_error
    assert "not today" in result.content[0].text
    assert pen.files() == {}


async def test_html_in_a_file_name_and_a_diff_is_text(pen: Pen, page: Page):
    call(pen, "write_file", path=f"{HTML}.txt", content=f"</span></div>{HTML}\nsafe\u202egnp.exe\n")
    shown = [f"{HTML}.txt", f"+</span></div>{HTML}", "safe<U+202E>gnp.exe"]
    await expect_as_text(page, *shown)
    await press(page, "Approve")
    await follow(page, "Activity", "write_file")
    await expect_as_text(page, *shown)


@pytest.fixture
def described(pen: Pen) -> None:
    """A plugin `command` whose description is HTML."""
    shutil.copy(REPOSITORY / "tests/fixtures/command.wasm", pen.home / "plugins")
    (pen.home / "plugins/command.toml").write_text(f"description = '{HTML}'")


async def test_html_in_a_description_is_text(described: None, page: Page):
    await follow(page, "Plugins", "command")
    await expect_as_text(page, HTML)


async def test_a_grant_is_revoked(pen: Pen, page: Page):
    pen.install("tests/fixtures/netprobe.wasm")
    pen.run("grant", "netprobe", "net:http://localhost:3000")
    assert "localhost:3000" in pen.run("grants")
    await follow(page, "Plugins", "netprobe")
    await press(page, "Revoke")
    assert "localhost:3000" not in pen.run("grants")


async def test_a_tool_runs_from_its_form(pen: Pen, page: Page):
    (pen.workspace / "a.txt").write_text(f"first\n{HTML}\n")
    await follow(page, "Plugins", "read_file")
    await page.get_by_label("path").first.fill("a.txt")
    await page.get_by_label("offset").first.fill("2")
    await press(page, "Run")
    await expect_as_text(page, HTML)
    await expect(page.locator("pre", has_text=HTML)).not_to_contain_text("first")


async def test_an_answer_needs_the_token_the_host_the_origin_and_the_csrf_field(pen: Pen, address: str, page: Page):
    call(pen, "write_file", path="a.txt", content="fresh\n")
    origin, token = address.split("/?token=")
    action = origin + await page.locator("form").first.get_attribute("action")
    form = {"decision": "once", "csrf": await page.locator("[name=csrf]").first.input_value()}
    elsewhere = f"elsewhere.test:{urlsplit(origin).port}"
    refused = {
        "a page with no token": status(f"{origin}/"),
        "a page with a wrong token": status(f"{origin}/?token={token[::-1]}"),
        "a page under a foreign name": status(page.url, Host=elsewhere),
        "no token": status(action.replace(f"/{token}", ""), form, Origin=origin),
        "a wrong token": status(action.replace(token, token[::-1]), form, Origin=origin),
        "no origin": status(action, form),
        "a foreign origin": status(action, form, Origin=f"http://{elsewhere}"),
        "a foreign name": status(action, form, Host=elsewhere, Origin=f"http://{elsewhere}"),
        "no csrf field": status(action, {"decision": "once"}, Origin=origin),
        "a wrong csrf field": status(action, form | {"csrf": "guess"}, Origin=origin),
    }
    assert refused == dict.fromkeys(refused, 403)
    assert pen.files() == {}
    assert status(action, form, Origin=origin) == 303
    assert pen.files() == {"a.txt": "fresh\n"}


async def test_a_broken_config_is_shown_on_every_page_until_it_is_mended(pen: Pen, page: Page):
    config, notice = pen.home / "config.toml", page.locator("#config-error")
    config.write_text(f"approval = '{HTML}'")
    for view in ["Activity", "Plugins", "Inbox"]:
        await follow(page, view)
        await expect(notice).to_contain_text("last good version")
        await expect_as_text(page, HTML)
    config.write_text("")
    await page.reload()
    await expect(notice).to_have_count(0)


async def test_a_plugin_that_is_granted_the_port_is_refused(pen: Pen, address: str):
    pen.install("tests/fixtures/netprobe.wasm")
    listener = urlsplit(address).netloc
    for attempt in [
        call(pen, "netprobe_fetch", "--allow", f"net:http://{listener}", requests=[{"url": address}]),
        call(pen, "netprobe_tcp", "--allow", f"net:tcp://{listener}", address=f"tcp://{listener}", send=""),
    ]:
        assert attempt.returncode == 1
        assert "Toolpen itself" in attempt.stdout + attempt.stderr
