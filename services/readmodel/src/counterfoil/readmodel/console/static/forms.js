// Dialogs, and forms that act. A form keeps its id until the server says that it was refused,
// so sending it twice acts once.
const IN_DOUBT = "This may or may not have happened. Send it again as it is: it will act once.";
const proof = document.querySelector("meta[name=csrf-token]");
const notice = document.getElementById("notice");
notice.textContent = sessionStorage.getItem("said") ?? "";
sessionStorage.removeItem("said");

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, select, textarea, dialog")) return;
  event.preventDefault();
  document.getElementById("search").select();
});

// Fields shadow a form's own properties, so attributes are read with getAttribute.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const problem = form.querySelector(".problem");
  problem.textContent = "";
  const outcome = await send(form);
  if (outcome.said) {
    removeEventListener("beforeunload", warnOfLeaving);
    sessionStorage.setItem("said", outcome.said);
    return outcome.go ? location.assign(outcome.go) : location.reload();
  }
  if (outcome.id) form.querySelector("[name=id]").value = outcome.id;
  if (outcome.ask) outcome.doubt = false;
  if ("doubt" in outcome) lock(form, outcome.doubt);
  const advice = "doubt" in form.dataset ? IN_DOUBT : "";
  problem.textContent = [outcome.problem ?? outcome.detail, advice].filter(Boolean).join(" ");
  form.ariaBusy = null;
  if (outcome.ask) ask(outcome.ask);
});

// Back to a page whose form was sent: read it again, for its new state and new ids.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// A reload would mint a new id, while nobody knows what the old one did.
function warnOfLeaving(event) {
  if (document.querySelector("form[data-doubt], form[aria-busy]")) event.preventDefault();
}
addEventListener("beforeunload", warnOfLeaving);

// Changed values might be refused before the id is looked at. That would earn the form a new id
// while its first attempt stood, so a form in doubt can only be sent as it was.
function lock(form, inDoubt) {
  form.toggleAttribute("data-doubt", inDoubt);
  for (const field of form.querySelectorAll("input, select")) field.inert = inDoubt;
}

function ask(markup) {
  document.getElementById("question")?.remove();
  document.getElementById("content").insertAdjacentHTML("beforeend", markup);
  document.getElementById("question").showModal();
}

async function send(form) {
  const values = [...new FormData(form)];
  const file = values.find(([, value]) => value instanceof File)?.[1];
  const fields = new URLSearchParams(values.map(([name, value]) => [name, value.name ?? value]));
  const address = form.getAttribute("action") + (file ? `?${fields}` : "");
  const post = () => fetch(address, { method: "POST", headers: { "X-CSRF-Token": proof.content }, body: file ?? fields });
  try {
    let answer = await post();
    if (answer.status === 403 && await joinNewSession()) answer = await post();
    return { ...await answer.json(), ...(answer.status >= 500 && { doubt: true }) };
  } catch {
    return { problem: "No answer came.", doubt: true };
  }
}

// The same person has signed in again in another tab. The form keeps what was typed, and its id.
async function joinNewSession() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  const fresh = page.querySelector("meta[name=csrf-token]");
  if (fresh?.dataset.of !== proof.dataset.of) return false;
  proof.content = fresh.content;
  return true;
}
