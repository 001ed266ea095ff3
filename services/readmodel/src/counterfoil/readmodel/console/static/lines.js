// A proposed journal's lines: add one, and say whether they balance. The ledger has the last word.
const lines = document.getElementById("lines");
const balance = document.getElementById("balance");

function addLine() {
  const number = lines.children.length + 1;
  const line = lines.lastElementChild.cloneNode(true);
  line.ariaLabel = `Line ${number}`;
  for (const input of line.querySelectorAll("input")) {
    input.name = input.name.replace(/\d+$/, number);
    input.value = "";
  }
  lines.append(line);
  line.querySelector("input").focus();
  this.disabled = number >= lines.dataset.most;
}

// Whole numbers of the smallest place that was typed, so that no sum is rounded.
function compare(currency, amounts) {
  const places = Math.max(...amounts.map(({ fraction }) => fraction.length));
  const units = ({ sign, whole, fraction }) => sign * BigInt(whole + fraction.padEnd(places, "0"));
  const net = amounts.reduce((sum, amount) => sum + units(amount), 0n);
  if (!net) return null;
  const digits = String(net < 0n ? -net : net).padStart(places + 1, "0");
  const written = places ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits;
  return `${net < 0n ? "Credits exceed debits" : "Debits exceed credits"} by ${written} ${currency}.`;
}

// Only an amount with no grouping, whose mark cannot be one of thousands. The server reads the rest.
const PLAIN = /^(?![1-9]\d{0,2}[.,]\d{3}$)(\d+)(?:[.,](\d*))?$/;

function showBalance() {
  const amounts = [...lines.children].flatMap((line) => {
    const [account, ...sides] = [...line.querySelectorAll("input")].map((input) => input.value.trim());
    return sides.flatMap((text, side) => {
      const [, whole, fraction = ""] = text.match(PLAIN) ?? [];
      return text && account ? { currency: account.split(".").pop().toUpperCase(), sign: side ? -1n : 1n, whole, fraction } : [];
    });
  });
  if (amounts.some(({ whole }) => !whole)) return balance.replaceChildren();
  const faults = [...Map.groupBy(amounts, ({ currency }) => currency)].map((each) => compare(...each)).filter(Boolean);
  balance.className = faults.length ? "warn" : "good";
  balance.textContent = faults.join(" ") || (amounts.length ? "Debits equal credits." : "");
}

if (lines) {
  document.getElementById("add-line").addEventListener("click", addLine);
  lines.addEventListener("input", showBalance);
  showBalance();
}
