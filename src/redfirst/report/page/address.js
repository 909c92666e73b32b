// An address is `#view?key=value`. It names a test by its id, so a link also works in a later run's report.

function address(view, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return `#${view}${query && "?"}${query.replace(/%2F|%3A/g, decodeURIComponent)}`;
}

function currentAddress() {
  const [view, ...query] = location.hash.slice(1).split("?");
  return { view, parameters: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

/** Changes the address in place, so that Back does not step through every letter of a search. */
function setParameters(changes) {
  const { view, parameters } = currentAddress();
  history.replaceState(history.state, "", address(view, { ...parameters, ...changes }));
}
