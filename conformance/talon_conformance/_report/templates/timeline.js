// Draws what `drawing.py` has laid out. Text only ever becomes a text node.

const AXIS_HEIGHT = 22;
const RADII = { event: 3, violation: 7 };
const LEGEND = [
  ["violation", "●", "violation"],
  ["trouble", "●", "fault, error or signal"],
  ["warning", "○", "warning"],
  ["story", "●", "the story"],
  ["event", "●", "other event"],
  ["story", "▬", "a job runs"],
  ["event", "░", "a long wait, not to scale"],
];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const line = (name, x1, x2, y1, y2) => svg("line", { class: name, x1: `${x1}%`, x2: `${x2}%`, y1, y2 });
const textAt = ([x, text, anchor], y) => svg("text", { x: `${x}%`, y, "text-anchor": anchor }, text);

function chartOf({ rows, lanes, gaps, labels }) {
  const pitch = lanes.length < 12 ? 24 : 16;
  const bottom = AXIS_HEIGHT + pitch * lanes.length;
  const bands = gaps.map(({ from, row, isCut }) => {
    const span = rows[row].x - from;
    const box = { x: `${from + span * 0.08}%`, width: `${span * 0.84}%`, y: AXIS_HEIGHT, height: bottom - AXIS_HEIGHT };
    return svg("rect", { class: isCut ? "cut" : "fold", ...box }, svg("title", {}, rows[row].gap));
  });
  const texts = Object.entries(labels).map(([size, { above, below }]) =>
    svg("g", { class: size },
      above.map(([x]) => line("tick", x, x, 16, AXIS_HEIGHT + 2)),
      above.map((label) => textAt(label, 12)),
      below.map((label) => textAt(label, bottom + 14))));
  const alarms = lanes.flatMap((lane) => lane.marks.map((index) => rows[index]))
    .filter((row) => row.tone === "violation")
    .map((row) => line("alarm", row.x, row.x, AXIS_HEIGHT, bottom));
  const drawn = lanes.map((lane, number) => laneOf(lane, rows, AXIS_HEIGHT + pitch * (number + 0.5)));
  const about = { role: "img", "aria-label": "The events in lanes. The list below has the same." };
  return html("div", { class: "chart", style: `--pitch: ${pitch}px` },
    html("div", { class: "names" }, lanes.map(({ name }) => html("div", { title: name }, name))),
    svg("svg", { ...about, height: bottom + 18 }, bands, texts, alarms, drawn));
}

function laneOf({ marks, bars }, rows, y) {
  const circles = marks.map((index) => {
    const { x, tone, time, label } = rows[index];
    const mark = { class: tone, cx: `${x}%`, cy: y, r: RADII[tone] ?? 4.5, "data-row": index };
    return svg("circle", mark, svg("title", {}, `${time} ${label}`));
  });
  const lives = bars.map(([from, to]) => line("life", from, to, y, y));
  return svg("g", {}, line("rule", 0, 100, y, y), lives, circles);
}

function listOf(rows) {
  const longest = (key) => rows.reduce((most, row) => Math.max(most, row[key].length), 0);
  const style = `--time-width: ${longest("time")}ch; --place-width: ${Math.min(longest("place"), 20)}ch`;
  const items = rows.flatMap(({ gap, tone, time, place, label, detail }) => [
    ...(gap ? [html("p", { class: "gap" }, gap)] : []),
    html("details", { class: tone },
      html("summary", {},
        html("time", {}, time),
        html("span", { class: "place" }, place),
        html("span", { class: "label" }, label)),
      html("pre", {}, detail)),
  ]);
  return html("div", { class: "moments scrolls", style }, items);
}

function draw(timeline) {
  if (timeline.firstChild || timeline.closest("details:not([open])")) return;
  const data = JSON.parse(document.getElementById(timeline.dataset.source).textContent);
  const routine = data.rows.filter((row) => row.tone === "event").length;
  const box = html("input", { type: "checkbox" });
  box.checked = "listsAll" in timeline.dataset;
  const legend = LEGEND.map(([tone, sign, meaning]) =>
    html("span", {}, html("span", { class: tone, "aria-hidden": true }, sign), ` ${meaning}`));
  const list = listOf(data.rows);
  timeline.append(
    chartOf(data),
    html("p", { class: "legend" }, legend),
    html("p", {}, `${data.extent} `, html("label", {}, box, ` Also list the routine ones (${routine})`)),
    list);
  if (box.checked) list.scrollTop = list.scrollHeight; // a failure comes last
}

const drawOpenTimelines = (within) => whenLoaded(() => all(".timeline", within).forEach(draw));

addEventListener("toggle", (event) => drawOpenTimelines(event.target), true);
addEventListener("click", ({ target }) => {
  const pointer = target.closest("[data-row]");
  if (!pointer) return;
  const timeline = pointer.closest(".timeline") ?? document.querySelector(".timeline");
  const row = all(".moments details", timeline)[pointer.dataset.row];
  row.open = true;
  row.scrollIntoView({ block: "nearest" });
  row.firstChild.focus({ preventScroll: true });
});
drawOpenTimelines(document);
