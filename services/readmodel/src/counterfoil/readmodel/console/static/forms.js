// Dialogs, and forms that act. A form keeps its id until the server says that it was refused,
// so sending it twice acts once.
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
    sessionStorage.setItem("said", outcome.said);
    return outcome.go ? location.assign(outcome.go) : location.reload();
  }
  if (outcome.id) form.querySelector("[name=id]").value = outcome.id;
  problem.textContent = outcome.problem ?? outcome.detail;
  form.ariaBusy = null;
});

// Back to a page whose form was sent: read it again, for its new state and new ids.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

async function send(form) {
  const values = [...new FormData(form)];
  const file = values.find(([, value]) => value instanceof File)?.[1];
  const fields = new URLSearchParams(values.map(([name, value]) => [name, value.name ?? value]));
  const address = form.getAttribute("action") + (file ? `?${fields}` : "");
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content };
  try {
    return await (await fetch(address, { method: "POST", headers, body: file ?? fields })).json();
  } catch {
    return { problem: "No answer came, so this may or may not have happened. Send it again as it is: it will act once." };
  }
}
