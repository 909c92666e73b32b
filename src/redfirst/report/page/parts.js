"use strict";

// Users' text reaches the page only as text nodes and attribute values, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const indexOf = new Map(data.names.map((name, test) => [name, test]));
const OUTCOMES = { p: "passed", f: "failed", s: "skipped", k: "flaky", "-": "not run" };
const ROWS_PER_PAGE = 200;

function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else element.setAttribute(key, value);
  }
  element.append(...children.flat(2).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (...children) => html("p", { class: "note" }, ...children);
const card = (title, ...children) => html("div", { class: "card" }, html("h2", {}, title), ...children);
const heading = (text) => html("h1", { tabindex: -1 }, text);

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const tally = (letters) => [...data.outcomes].filter((letter) => letters.includes(letter)).length;

/** Control characters would be invisible, or would reverse the text around them. */
const visible = (text) =>
  text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 1) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  return seconds < 120 ? `${Number(seconds.toPrecision(3))} s` : `${(seconds / 60).toFixed(1)} min`;
}

function outcome(test) {
  const letter = data.outcomes[test];
  return data.stamp ? html("span", { class: `outcome ${letter}` }, OUTCOMES[letter]) : null;
}

/** A file that failed to load is among the failures, but is no test and so leads nowhere. */
function testLink(name, style = "name") {
  const test = indexOf.get(name);
  return test === undefined
    ? html("span", { class: style }, visible(name))
    : html("a", { class: style, href: `#hierarchy/${test}` }, visible(name));
}

/** Fills `holder` a page at a time, which keeps any size of suite quick. Returns the button and the filler. */
function pager(holder, render, size = ROWS_PER_PAGE) {
  let items = [];
  const extend = () => {
    const start = holder.children.length;
    holder.append(...items.slice(start, start + size).map((item, place) => render(item, start + place)));
    more.hidden = holder.children.length >= items.length;
    more.textContent = `Show more (${number(items.length - holder.children.length)} left)`;
    return holder.children[start];
  };
  const more = html("button", { class: "more", type: "button", onclick: () => extend().querySelector("a")?.focus() });
  const show = (found) => {
    items = found;
    holder.replaceChildren();
    extend();
  };
  return [more, show];
}

function testList(names) {
  const list = html("ul", { class: "rows" });
  const [more, show] = pager(list, (name) => html("li", {}, testLink(name), " ", indexOf.has(name) && outcome(indexOf.get(name))), 50);
  show(names);
  return html("div", {}, list, more);
}

/** A list that is built when it is first opened. */
function folded(summary, names) {
  const details = html("details", {}, html("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(testList(names)), { once: true });
  return details;
}

/** A search box and a choice of `filters`. Calls `show` with a test of (index, text) whenever either changes. */
function searchControls(label, filters, show) {
  const update = () => {
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    const count = show((test, text) => {
      const lower = text.toLowerCase();
      return filters[choice.value](test) && words.every((word) => lower.includes(word));
    });
    status.textContent = count ? counted(count, "test") : "No test matches.";
  };
  const box = html("input", { type: "search", placeholder: `${label}  ( / )`, "aria-label": label, oninput: update });
  const choice = html("select", { "aria-label": "Show", onchange: update },
    Object.keys(filters).map((name) => html("option", {}, name)));
  const status = html("p", { class: "note", role: "status" });
  update();
  return [html("div", { class: "controls" }, box, choice), status];
}
