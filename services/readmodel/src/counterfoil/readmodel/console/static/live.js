// Keeps the parts marked data-live current, and says so when it cannot. The parts marked
// data-follows are replaced with them, but are no reason to ask.
const EVERY_MS = 2000;
const PATIENCE_MS = 6000;
let answeredAt = Date.now();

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

async function refresh() {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const answer = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal });
  if (!answer.ok) throw new Error(answer.statusText);
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  // Signed out, or nothing more to wait for.
  if (!page.querySelector("[data-live]") && !isInUse(document.body)) return location.reload();
  for (const part of document.querySelectorAll("[data-live], [data-follows]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !isInUse(part) && !fresh.isEqualNode(part)) replace(part, fresh);
  }
  answeredAt = Date.now();
}

function warn() {
  const badge = document.getElementById("freshness");
  badge.className = "badge bad";
  badge.textContent = `No answer for ${Math.round((Date.now() - answeredAt) / 1000)} s: these figures are old`;
}

while (document.querySelector("[data-live]")) {
  await new Promise((wake) => setTimeout(wake, EVERY_MS));
  if (!document.hidden) await refresh().catch(warn);
}
