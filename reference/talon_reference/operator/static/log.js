// One run's log. The server gives it in pages, of which only the last can grow.
import { actions, button, h, notice, region, saveAs } from "./dom.js";
import { Feed } from "./feed.js";
import { get, runPath } from "./server.js";

const PAGES_AT_ONCE = 4;

export function runLog(runId) {
  const text = h("pre", { tabindex: 0, role: "region", "aria-label": "Log", hidden: "" });
  const [above, below] = [h("div"), h("div")];
  const [drawAbove, drawBelow] = [region(above), region(below)];
  // One text node for each page from `first` on. Text is added to them, so a selection survives.
  let nodes = [];
  let first = 0;
  let busy = null;
  let failure = null;

  const page = (number, signal) => get(`${runPath(runId)}/log${number === null ? "" : `?page=${number}`}`, signal);

  async function pagesBetween(start, end, signal) {
    const pages = [];
    for (let number = start; number < end; number++) pages.push(await page(number, signal));
    return pages;
  }

  // The end of the log at first. Later, the last page that is shown and those after it.
  async function load(signal) {
    const last = await page(null, signal);
    const lastShown = first + nodes.length - 1;
    const continues = nodes.length > 0 && lastShown <= last.page;
    const start = continues ? lastShown : Math.max(0, last.pages - PAGES_AT_ONCE);
    const end = Math.min(last.pages, start + PAGES_AT_ONCE);
    const pages = await pagesBetween(start, Math.min(end, last.page), signal);
    return { continues, pages: end === last.pages ? [...pages, last] : pages };
  }

  function add({ continues, pages }) {
    const isAtEnd = text.scrollTop + text.clientHeight >= text.scrollHeight - 4;
    const isSelecting = !getSelection().isCollapsed && text.contains(getSelection().anchorNode);
    if (!continues) {
      [nodes, first] = [[], pages[0].page];
      text.replaceChildren();
    }
    for (const { page: number, content } of pages) {
      const node = (nodes[number - first] ??= text.appendChild(new Text()));
      const common = commonLength(node.data, content);
      node.replaceData(common, node.length - common, content.slice(common));
    }
    text.hidden = nodes.every((node) => node.length === 0);
    if (isAtEnd && !isSelecting) text.scrollTop = text.scrollHeight;
  }

  async function addEarlier() {
    const end = first;
    const pages = await pagesBetween(Math.max(0, end - PAGES_AT_ONCE), end);
    if (first !== end) return; // the log was replaced meanwhile
    const fromEnd = text.scrollHeight - text.scrollTop;
    const earlier = pages.map(({ content }) => new Text(content));
    text.prepend(...earlier);
    [nodes, first] = [[...earlier, ...nodes], pages[0].page];
    text.scrollTop = text.scrollHeight - fromEnd;
  }

  async function save() {
    const pages = await pagesBetween(0, (await page(null)).pages);
    saveAs(`${runId}.log`, new Blob(pages.map(({ content }) => content)));
  }

  async function attempt(label, work) {
    if (busy) return;
    [busy, failure] = [label, null];
    draw();
    await work().catch((error) => (failure = { label, error }));
    busy = null;
    draw();
  }

  // Notices that come and go are below the text, where they do not move it.
  function draw() {
    drawAbove(first > 0, () => [
      first > 0 &&
        actions(
          notice("The log begins earlier than this."),
          button("Show earlier lines", () => attempt("Loading earlier lines", addEarlier)),
        ),
    ]);
    const failed = failure && `${failure.label} failed${feed.cause(failure.error)}`;
    drawBelow([feed.trouble, Boolean(feed.data), text.hidden, busy, failed], () => [
      feed.notice("Loading the log…", "The log cannot be read"),
      feed.data && text.hidden && notice("No output."),
      !text.hidden && button("Download the whole log", () => attempt("Downloading", save)),
      busy && notice(`${busy}…`),
      failed && notice(failed, "alert"),
    ]);
  }

  const feed = new Feed(load, () => {
    if (!feed.trouble) add(feed.data);
    if (!feed.data) text.hidden = true;
    draw();
  });
  draw();
  return { element: h("div", {}, above, text, below), feed };
}

function commonLength(old, now) {
  let length = 0;
  while (length < old.length && old[length] === now[length]) length++;
  return length;
}
