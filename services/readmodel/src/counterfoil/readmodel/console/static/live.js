// Keeps the parts marked data-live current, and says so when it cannot. The parts marked
// data-follows are replaced with them, but are no reason to ask. A part marked data-from has an
// address of its own, so that the page does not wait for the service behind it.
const EVERY_MS = 2000;
const APART_EVERY_MS = 15000;
const PATIENCE_MS = 7000;
let answeredAt = Date.now();

const liveParts = (page) => [...page.querySelectorAll("[data-live]")].map((part) => part.id).join();

function isInUse(part) {
  const selection = getSelection();
  return part.querySelector("dialog[open], [aria-busy], .problem[role=alert]:not(:empty), input:focus, select:focus")
    || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

// The keyboard's place and each table's scroll outlive the swap.
function replace(part, fresh) {
  const stops = (within) => [...within.querySelectorAll("a, button, [tabindex]")];
  const before = stops(part);
  const focused = before.indexOf(document.activeElement);
  const scrolled = before.map((stop) => stop.scrollLeft);
  part.replaceWith(fresh);
  stops(fresh).forEach((stop, at) => {
    if (scrolled[at]) stop.scrollLeft = scrolled[at];
    if (at === focused) stop.focus({ preventScroll: true });
  });
}

async function read(address) {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const answer = await fetch(address, { headers: { "X-Refresh": "1" }, signal });
  if (!answer.ok) throw new Error(answer.statusText);
  return new DOMParser().parseFromString(await answer.text(), "text/html");
}

function update(part, page) {
  const fresh = page.getElementById(part.id);
  if (fresh && !isInUse(part) && !fresh.isEqualNode(part)) replace(part, fresh);
}

async function refresh() {
  const page = await read(location.href);
  // Signed out, or nothing more to wait for, or the page has other parts now.
  if (liveParts(page) !== liveParts(document) && !isInUse(document.body)) return location.reload();
  if (!page.getElementById("freshness")) return warn("Signed out");
  for (const part of document.querySelectorAll("[data-live], [data-follows]")) update(part, page);
  answeredAt = Date.now();
}

function warn(cause = "No answer") {
  const badge = document.getElementById("freshness");
  badge.className = "badge bad";
  badge.textContent = `${cause} for ${Math.round((Date.now() - answeredAt) / 1000)} s: these figures are old`;
}

function every(milliseconds, work) {
  setTimeout(async () => {
    if (!document.hidden) await work().catch(() => warn());
    every(milliseconds, work);
  }, milliseconds);
}

if (liveParts(document)) every(EVERY_MS, refresh);
for (const { id, dataset } of document.querySelectorAll("[data-from]")) {
  const load = async () => {
    const page = await read(dataset.from);
    update(document.getElementById(id), page);
  };
  load().catch(() => warn());
  every(APART_EVERY_MS, load);
}
