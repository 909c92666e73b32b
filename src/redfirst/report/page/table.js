// Tables that sort. A column has a `title`, a `key` to sort by, a `cell` to show, and a `style` that also names it.

const collator = new Intl.Collator("en", { numeric: true });

/** `sort` is a column's name, after a minus sign for descending order. Rows with no value come last either way. */
function sortedBy(rows, tableColumns, sort) {
  const column = tableColumns.find(({ style }) => style === sort.replace(/^-/, ""));
  if (!column) return rows;
  const sign = sort.startsWith("-") ? -1 : 1;
  const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
  return rows.map((row) => [column.key(row), row])
    .sort(([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b)))
    .map(([, row]) => row);
}

/** Returns the table's element, and a function that narrows it to some rows and says how many they are. */
function sortableTable(tableColumns, rows, { size = 10, sort = "", onSort = () => {} } = {}) {
  const shown = tableColumns.filter(Boolean);
  const body = html("tbody");
  const [more, show] = pager(body, (row) =>
    html("tr", {}, shown.map(({ style, cell }) => html("td", { class: style }, cell(row)))), size);
  let sorted;
  let isWanted = () => true;
  const narrow = (test) => {
    isWanted = test;
    const found = sorted.filter(isWanted);
    show(found);
    return found.length;
  };
  const sortBy = (wanted) => {
    sort = wanted;
    sorted = sortedBy(rows, shown, sort);
    shown.forEach(({ style }, at) => {
      headers[at].ariaSort = sort === style ? "ascending" : sort === `-${style}` ? "descending" : null;
    });
    narrow(isWanted);
  };
  const headers = shown.map(({ title, style, largestFirst }) => {
    const [first, second] = largestFirst ? [`-${style}`, style] : [style, `-${style}`];
    const onclick = () => {
      sortBy(sort === first ? second : first);
      onSort(sort);
    };
    return html("th", { scope: "col", class: style }, html("button", { type: "button", onclick }, title));
  });
  sortBy(sort);
  return [html("div", {}, html("table", {}, html("thead", {}, html("tr", {}, headers)), body), more), narrow];
}

const table = (...parts) => sortableTable(...parts)[0];

const textColumn = (title, style, textOf, render = visible) =>
  ({ title, style, key: (row) => textOf(row) || null, cell: (row) => render(textOf(row)) });

/** From 1, or null for a test that is not in the order. */
const placeOf = (test) => places().get(test) ?? null;
const places = lazy(() => new Map(data.order.tests.map((test, place) => [test, place + 1])));

const COLUMN = {
  place: { title: "Place", style: "place", key: placeOf, cell: (test) => placeOf(test) && number(placeOf(test)) },
  test: textColumn("Test", "id", (test) => data.names[test], testLink),
  reason: textColumn("Why here", "why", reasonOf, (reason) => visible(shortened(reason))),
  time: data.seconds.some((seconds) => seconds !== null) && {
    title: "Time", style: "time", largestFirst: true, key: (test) => data.seconds[test], cell: (test) => duration(data.seconds[test]),
  },
  outcome: data.stamp && { title: "Outcome", style: "result", key: (test) => "fk-sxp".indexOf(data.outcomes[test]), cell: outcome },
};

const testTable = (tests, options) => table([COLUMN.test, COLUMN.time, COLUMN.outcome], tests, options);
