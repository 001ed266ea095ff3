async function post(address, headers) {
  try {
    const answer = await (await fetch(address, { method: "POST", headers })).json();
    return { ...answer, problem: answer.problem ?? answer.detail };
  } catch {
    return { problem: "The console did not answer. Try again." };
  }
}

function show(problem) {
  document.querySelector("#menu:popover-open")?.hidePopover();
  document.querySelector("#sign-in-problem, #notice").textContent = problem;
}

// A sign-in link keeps its token in the fragment, which reaches no server's log.
async function signInByLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const { problem } = await post("/sign-in/link", { "X-Token": encodeURIComponent(token.trim()) });
  if (problem) show(problem);
  else if (location.pathname === "/signed-out") location.replace("/");
  else location.reload();
}

// While the button is busy, a live page does not reload, which would cut short the way to the provider.
async function signOut({ currentTarget: button }) {
  button.ariaBusy = "true";
  const proof = document.querySelector("meta[name=csrf-token]").content;
  const { problem, go } = await post("/sign-out", { "X-CSRF-Token": proof });
  if (!problem) return location.assign(go);
  button.ariaBusy = null;
  show(problem);
}

document.querySelector("[data-signs-out]")?.addEventListener("click", signOut);
addEventListener("hashchange", signInByLink);
signInByLink();
