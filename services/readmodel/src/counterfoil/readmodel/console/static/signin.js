// A sign-in link keeps its token in the fragment, which reaches no server's log.
async function signInByLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const answer = await fetch("/sign-in/link", { method: "POST", headers: { "X-Token": token } });
  const { problem } = await answer.json();
  if (!problem) return location.reload();
  document.querySelector("#sign-in-problem, #notice").textContent = problem;
}
addEventListener("hashchange", signInByLink);
signInByLink();
