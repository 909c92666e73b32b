const VIEWS = { causes: causesView, order: orderView, hierarchy: hierarchyView };

/** The address holds the view and the test in focus, so that Back and links work. Views are built when first shown. */
function route(event) {
  const [wanted, test] = location.hash.slice(1).split("/");
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : data.stamp ? "causes" : "hierarchy";
  for (const other of Object.keys(VIEWS)) {
    document.getElementById(`${other}-view`).hidden = other !== name;
    document.querySelector(`nav a[href="#${other}"]`).ariaCurrent = other === name ? "page" : null;
  }
  const view = document.getElementById(`${name}-view`);
  if (!view.children.length) view.append(...VIEWS[name]().filter(Boolean));
  if (name === "hierarchy") showFocus(Number.parseInt(test, 10));
  if (event) (view.querySelector("#focus .big") ?? view.querySelector("h1")).focus();
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
}

function searchOnSlash(event) {
  const box = document.querySelector("section:not([hidden]) input");
  if (event.key === "/" && box && event.target !== box && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    box.select();
  }
}

document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("keydown", searchOnSlash);
addEventListener("hashchange", route);
route();
