// Chooses the view for the address, and handles the header's search box and theme button.

const VIEWS = { summary: summaryView, cause: causeView, tests: testsView, test: testView, hierarchy: hierarchyView };
const TABS = { cause: "summary", test: "tests" };
const MAX_KEPT_VISITS = 30;
const THEME_KEY = "redfirst-theme";
const main = document.querySelector("main");
const searchBox = document.getElementById("search");
const baseTitle = document.title;

// Each entry of the browser's history keeps its page, so Back finds its folds, sorting and scrolling as they were.
const visits = new Map();
let currentVisit;

function route() {
  if (currentVisit) {
    currentVisit.top = scrollY;
    currentVisit.focused = document.activeElement;
    currentVisit.frames = [...main.querySelectorAll(".canvas")].map((frame) => [frame, frame.scrollLeft, frame.scrollTop]);
  }
  const { view: wanted, parameters } = currentAddress();
  const view = Object.hasOwn(VIEWS, wanted) ? wanted : data.stamp ? "summary" : "hierarchy";
  if (!history.state?.visit) history.replaceState({ visit: Math.random() }, "");
  const { visit: key, top = 0 } = history.state;
  const visit = visits.get(key) ?? { page: html("div", {}, VIEWS[view](parameters)), top, frames: [] };
  visits.set(key, visit);
  if (visits.size > MAX_KEPT_VISITS) visits.delete(visits.keys().next().value);
  main.replaceChildren(visit.page);

  const title = visit.page.querySelector("h1");
  document.title = `${shortened(title.textContent)} · ${baseTitle}`;
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${TABS[view] ?? view}` ? "page" : null;
  if (searchBox.value !== (parameters.q ?? "")) searchBox.value = parameters.q ?? "";
  if (currentVisit && document.activeElement !== searchBox) {
    (visit.page.contains(visit.focused ?? null) ? visit.focused : title).focus({ preventScroll: true });
  }
  for (const [frame, left, down] of visit.frames) frame.scrollTo(left, down);
  scrollTo(0, visit.top);
  currentVisit = visit;
}

function search() {
  if (currentAddress().view === "tests") {
    setParameters({ q: searchBox.value });
    main.querySelector(".searched").dispatchEvent(new Event("search"));
    scrollTo(0, 0);
  } else {
    history.pushState(null, "", address("tests", { q: searchBox.value }));
    route();
  }
}

function onKey(event) {
  if (event.target === searchBox) {
    if (event.key === "Enter" && !event.isComposing) {
      event.preventDefault();
      main.querySelector(".searched tbody a")?.focus();
    }
  } else if (event.key === "/" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  }
}

/** A sandboxed page may not use storage. The theme then lasts only while the page is open. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}

document.documentElement.dataset.theme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? "";
document.getElementById("theme").addEventListener("click", switchTheme);
searchBox.addEventListener("input", search);
addEventListener("keydown", onKey);
addEventListener("popstate", route);
// The history entry also holds the position, for a reload.
addEventListener("scrollend", () => history.replaceState({ ...history.state, top: scrollY }, ""));
history.scrollRestoration = "manual";
route();
