// Amounts stay strings from the API to the page: a JavaScript number would round them.

const REFRESH_MS = 1000;
const LATE_MS = 3000;
const byId = (id) => document.getElementById(id);

let watched = null;

class Refused extends Error {
  constructor(problem) {
    super(problem.detail);
    this.status = problem.status;
  }
}

// The token comes in the link's fragment, which no server sees, and is kept for this tab only.
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname);
  }
  return sessionStorage.getItem("token");
}

async function get(path) {
  const response = await fetch(path, {
    headers: { Authorization: `Bearer ${takeToken()}` },
    signal: AbortSignal.timeout(5000),
  });
  if (!response.ok) throw new Refused(await response.json());
  return response.json();
}

function grouped(number) {
  return String(number).replace(/\d+/, (whole) => BigInt(whole).toLocaleString("en"));
}

function percent(ratio) {
  const [, whole, hundredths, rest] = ratio.match(/^(-?\d+)\.(\d\d)(\d\d)$/);
  return `${grouped(whole + hundredths)}.${rest}%`;
}

function fillTable(id, currencies, cellsOf) {
  const body = byId(id);
  const rows = Object.entries(currencies);
  while (body.rows.length > rows.length) body.deleteRow(-1);
  rows.forEach(([currency, totals], index) => {
    const row = body.rows[index] ?? body.insertRow();
    [currency, ...cellsOf(totals)].forEach((text, column) => {
      // Untouched cells keep a selection that someone is about to copy.
      const cell = row.cells[column] ?? row.insertCell();
      if (cell.textContent !== text) cell.textContent = text;
    });
  });
  body.closest("section").querySelector(".scroll").hidden = rows.length === 0;
}

function showBook(book) {
  for (const name of ["customers", "accounts", "journals"]) {
    byId(name).textContent = grouped(book[name]);
  }
  for (const [status, count] of Object.entries(book.payments)) {
    byId(`payments-${status}`).textContent = grouped(count);
  }
  const currencies = Object.values(book.currencies);
  byId("no-accounts").hidden = currencies.length > 0;
  fillTable("totals", book.currencies, (t) =>
    [t.assets, t.liabilities, t.held, t.equity, t.revenue, t.expenses].map(grouped));
  fillTable("cover", book.currencies, (t) => [
    ...[t.float, t.liabilities, t.float_surplus].map(grouped),
    `${t.float_cover === null ? "Nothing owed" : percent(t.float_cover)}${t.covered ? "" : ", short"}`,
  ]);
  fillTable("lending", book.currencies, (t) =>
    [t.deposits, t.loans, t.reserve, t.required_reserve, t.headroom].map(grouped));
  currencies.forEach((totals, index) => {
    byId("lending").rows[index].lastChild.className = totals.headroom.startsWith("-") ? "bad" : "";
    byId("cover").rows[index].lastChild.className = totals.covered ? "good" : "bad";
  });
}

function showChart({ intervals }) {
  const peak = Math.max(...intervals.map((interval) => interval.journals));
  const width = 600 / intervals.length;
  const svg = (name) => document.createElementNS("http://www.w3.org/2000/svg", name);
  byId("peak").textContent = peak ? `The tallest bar is ${grouped(peak)}.` : "None in five minutes.";
  byId("chart").replaceChildren(...intervals.map(({ start, journals }, index) => {
    const height = journals && Math.max(1, (100 * journals) / peak);
    const bar = svg("rect");
    const shape = { x: index * width, y: 100 - height, width: width * 0.8, height };
    for (const [name, value] of Object.entries(shape)) bar.setAttribute(name, value);
    bar.appendChild(svg("title")).textContent =
      `${new Date(start).toLocaleTimeString()}: ${grouped(journals)}`;
    return bar;
  }));
}

function showState(text, good) {
  Object.assign(byId("freshness"), {
    textContent: text, className: `badge ${good ? "good" : "bad"}`, hidden: !text,
  });
}

function showFreshness({ as_of, lag_ms, settled }) {
  if (as_of === null) return showState("Waiting for the services", false);
  const behind = `${(lag_ms / 1000).toFixed(1)} s behind`;
  if (lag_ms > LATE_MS) {
    return showState(`Late: ${behind}, as of ${new Date(as_of).toLocaleString()}`, false);
  }
  return showState(settled ? `Live, ${behind}` : "Unsettled: some changes are missing", settled);
}

async function showBalance() {
  if (!watched) return;
  try {
    const b = await get(`/v1/balances/${encodeURIComponent(watched)}`);
    byId("balance").textContent = `${b.code} has ${grouped(b.posted)} at version ${b.version}: `
      + `${grouped(b.held)} held and ${grouped(b.available)} available.`;
  } catch (error) {
    byId("balance").textContent = error.message;
  }
}

function showSignedIn(signedIn, reason = "") {
  byId("book").hidden = !signedIn;
  byId("signed-out").hidden = signedIn;
  if (byId("reason").textContent !== reason) byId("reason").textContent = reason;
  if (!signedIn) showState("", true);
}

async function refresh() {
  if (!takeToken()) return showSignedIn(false);
  try {
    const [book, activity] = await Promise.all([get("/v1/book"), get("/v1/activity"), showBalance()]);
    showBook(book);
    showChart(activity);
    showFreshness(book);
    showSignedIn(true);
  } catch (error) {
    if ([401, 403].includes(error.status)) showSignedIn(false, `Refused: ${error.message}`);
    else showState("No answer from the read model: these figures are old", false);
  }
}

byId("look-up").addEventListener("submit", (event) => {
  event.preventDefault();
  watched = byId("code").value.trim();
  showBalance();
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
