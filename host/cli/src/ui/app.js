// Keeps the inbox live. Cards are only appended, so nothing typed is lost and no button moves.

const POLL_MS = 500;
const list = document.getElementById("questions");

async function get(path) {
  const response = await fetch(new URL(path, import.meta.url));
  if (!response.ok) throw new Error(`${path}: ${response.status}`);
  return response.text();
}

async function refresh() {
  const waiting = new Set((await get("questions")).split("\n").filter(Boolean));
  document.title = `${waiting.size ? `(${waiting.size}) ` : ""}Inbox · Toolpen`;

  // A card that was answered elsewhere stays for as long as another card could take its place.
  if (waiting.size === 0) list.replaceChildren();
  for (const card of list.children) {
    if (waiting.delete(card.dataset.id)) continue;
    card.classList.add("gone");
    for (const control of card.querySelectorAll("button, select, input")) control.disabled = true;
  }

  for (const id of waiting) {
    // The question may have been answered since it was listed.
    list.insertAdjacentHTML("beforeend", await get(`questions/${id}/card`).catch(() => ""));
  }
}

async function poll() {
  document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  setTimeout(poll, POLL_MS);
}

// The second half of a double click could land on the next question's button.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest(".answers button")) event.preventDefault();
});

if (list) poll();
