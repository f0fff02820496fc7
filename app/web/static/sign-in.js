// Trades the token for a cookie, and then loads the address that was asked for.

document.querySelector("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = document.getElementById("token").value.trim();
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch("session", { method: "POST", headers }).catch(() => null);
  if (response?.ok) location.reload();
  else document.getElementById("refusal").textContent = "The server did not accept that token.";
});
