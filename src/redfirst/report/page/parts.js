"use strict";

// The data, and the small parts that every view uses.
// Users' text reaches the page only as text nodes and attribute values, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const OUTCOMES = { p: "passed", f: "failed", s: "skipped", k: "flaky", x: "failed as expected", "-": "not run" };
// For each way of having no outcome: its label, and its reason.
const ABSENCES = {
  unaffected: ["left out as unaffected", data.whyUnaffected],
  "over-budget": ["left out by the budget", "the budget ran out before it"],
  "not-reached": ["not reached", "the run ended before it"],
  deselected: data.shards.length ? ["elsewhere", "another shard has it, or the command did not ask for it"]
    : ["deselected", "the command's own paths or filters did not ask for it"],
  "not-run": ["not run", ""],
};
const MAX_NAME_LENGTH = 160;

/** A value that is computed when it is first asked for, so that a large report opens quickly. */
function lazy(compute) {
  let value;
  return () => (value ??= compute());
}

// An address cannot hold half of a surrogate pair, so names are compared without any.
const indexes = lazy(() => new Map(data.names.map((name, test) => [name.toWellFormed(), test])));
const testNamed = (name) => indexes().get(name.toWellFormed());
const allTests = () => [...data.names.keys()];
const reaching = new Set(data.reaching);
const pooled = ({ texts, of }) => (test) => texts[of[test]];
const [placeReasonOf, historyOf, whyAffected, absenceOf] = [data.reasons, data.histories, data.affected, data.absences].map(pooled);
const reasonOf = (test) => (!data.order.next && ABSENCES[absenceOf(test)]?.[1]) || placeReasonOf(test);
const tally = { p: 0, f: 0, s: 0, k: 0, x: 0, "-": 0 };
for (const letter of data.outcomes) tally[letter] += 1;

/** Children may be nested in arrays, and those that are false, null or empty are dropped. */
function filled(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else element.setAttribute(key, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = (...children) => html("p", { class: "note" }, children);
const facts = (...parts) => note(parts.filter(Boolean).map((part, place) => [place > 0 && " · ", part]));
const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), children);
const columns = (...cards) => html("div", { class: "columns" }, cards);
const heading = (text, style = "") => html("h1", { class: style, tabindex: -1 }, text);
const tag = (text, style = "") => html("span", { class: `tag ${style}` }, text);
const code = (text) => html("span", { class: "name" }, visible(text));

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

/** Control characters would be invisible, or would reverse the text around them. */
const visible = (text) =>
  text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

const segmenter = new Intl.Segmenter();
const graphemes = (text) => Array.from(segmenter.segment(text), ({ segment }) => segment);

/** Cuts from the middle, because tests of one function differ at the end. No character is split. */
function shortened(text, length = MAX_NAME_LENGTH) {
  if (text.length <= length) return text;
  const half = Math.floor(length / 2);
  const start = graphemes(text.slice(0, half + 1)).slice(0, -1);
  const end = graphemes(text.slice(-half - 1)).slice(1);
  return `${start.join("")}…${end.join("")}`;
}

const namesAlike = lazy(() => Map.groupBy(data.names.filter((name) => name.length > MAX_NAME_LENGTH).sort(), (name) => shortened(name)));

/** A long id also keeps the part of its middle that tells it from the ids which begin and end as it does. */
function shortenedName(name) {
  const alike = namesAlike().get(shortened(name)) ?? [];
  const place = alike.indexOf(name);
  if (alike.length < 2 || place < 0) return shortened(name);
  const quarter = MAX_NAME_LENGTH / 4;
  const differsAt = (other = "") => [...Array(name.length).keys()].find((at) => name[at] !== other[at]) ?? name.length;
  const start = Math.max(differsAt(alike[place - 1]), differsAt(alike[place + 1])) - quarter;
  return [name.slice(0, quarter), name.slice(start, start + 2 * quarter), name.slice(-quarter)].join("…").toWellFormed();
}

function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  return seconds < 120 ? `${Number(seconds.toPrecision(3))} s` : `${(seconds / 60).toFixed(1)} min`;
}

function outcome(test) {
  if (!data.stamp) return null;
  const letter = data.outcomes[test];
  return html("span", { class: `outcome ${letter}` }, ABSENCES[absenceOf(test)]?.[0] ?? OUTCOMES[letter]);
}

/** Lets a line break after the separators in an id, so that it need not break inside a word. */
const breakable = (name) => visible(name).split(/(?<=::|[/#])/).map((part, at) => [at > 0 && html("wbr"), part]);

/** A file that failed to load is among the failures, but is no test and so leads nowhere. */
function testLink(name, style = "name") {
  const text = breakable(shortenedName(name));
  return testNamed(name) === undefined
    ? html("span", { class: style }, text)
    : html("a", { class: style, href: address("test", { name }) }, text);
}

/** Fills `holder` a page at a time, which keeps any size of suite quick. Returns the button and the filler. */
function pager(holder, render, size) {
  let items = [];
  const extend = (count) => {
    const start = holder.children.length;
    holder.append(...items.slice(start, start + count).map((item) => render(item)));
    more.hidden = holder.children.length >= items.length;
    more.textContent = `Show more (${number(items.length - holder.children.length)} left)`;
    return holder.children[start];
  };
  const onclick = () => extend(Math.max(size, 50)).querySelector("a, summary")?.focus({ preventScroll: true });
  const more = html("button", { class: "more", type: "button", onclick });
  const show = (found) => {
    items = found;
    holder.replaceChildren();
    extend(size);
  };
  return [more, show];
}

function pagedList(items, render, size, holder = html("ul", { class: "rows" })) {
  const [more, show] = pager(holder, render, size);
  show(items);
  return [holder, more];
}

/** A fold whose content is built when it is first opened. */
function folded(summary, build) {
  const details = html("details", {}, html("summary", {}, summary));
  details.addEventListener("toggle", () => filled(details, {}, [build()]), { once: true });
  return details;
}

/** One word for a POSIX shell. */
function testArgument(name) {
  const word = String(data.ids[testNamed(name)] ?? name);
  return /^[\w./:@%+,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** Imported records cannot be run, so their report has no commands. */
function command(purpose, line) {
  if (!data.runnable) return null;
  const text = html("code", {}, line);
  const copy = async () => {
    getSelection().selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(line);
      button.textContent = "Copied";
    } catch {
      // A page that is served without TLS has no clipboard. The user can copy the selection.
      button.textContent = "Selected";
    }
  };
  const button = html("button", {
    type: "button", "aria-live": "polite", onclick: copy, onblur: () => (button.textContent = "Copy"),
  }, "Copy");
  return html("div", { class: "command" }, html("span", { class: "note" }, purpose), text, button);
}

const runCommand = (name) => command("Run it", `redfirst replay ${testArgument(name)}`);

/** A block that shows a brief form of a text, if it is given one, and the whole on request. */
function excerpt(style, lines, brief, render) {
  const block = html("pre", { class: style });
  const show = (shown) => block.replaceChildren(...shown.map(render));
  const isLong = brief && lines.filter((line) => line.trim()).some((line, at) => line !== brief[at]);
  show(brief || lines);
  const onclick = (event) => {
    show(lines);
    event.target.remove();
  };
  return [block, isLong && html("button", { class: "rest", type: "button", onclick }, `Show the whole ${style}`)];
}

function messageBlock({ message, cut }, most = Infinity) {
  if (!message) return null;
  const lines = `${message.trimEnd()}${cut ? "…" : ""}`.split(/\r?\n/);
  const brief = most < Infinity && lines.filter((line) => line.trim()).slice(0, most).map((line) => shortened(line));
  return [excerpt("message", lines, brief, (line) => html("div", {}, visible(line))),
    cut && note(`The message is cut after ${counted([...message].length, "character")}. The test's own output has the rest.`)];
}
