// The sample screen is a plain form. This adds saving as you go, timing, and keyboard shortcuts.
"use strict";

const form = document.getElementById("labels");
const cards = [...form.querySelectorAll(".dimension")];
const responses = [...document.querySelectorAll(".response")];
const goOn = document.getElementById("go-on");
const isShown = (element) => element.offsetParent !== null;

// Time counts while the page is visible and has been touched lately.

const IDLE_MS = 5 * 60 * 1000;
let spentMs = 0;
let lastActive = performance.now();
let wasVisible = !document.hidden;

function countTime() {
  const now = performance.now();
  if (wasVisible) spentMs += Math.min(now - lastActive, IDLE_MS);
  lastActive = now;
  wasVisible = !document.hidden;
  form.elements.seconds_here.value = (spentMs / 1000).toFixed(1);
}

for (const type of ["keydown", "pointerdown", "scroll"]) addEventListener(type, countTime, true);
document.addEventListener("visibilitychange", () => {
  countTime();
  if (document.hidden) navigator.sendBeacon(form.action, autosaveBody([]));
});

// Saving. One request is under way at a time. Each names this page load and its latest change, so that the
// server can tell this page's own earlier answer from another tab's, and ignore a request that comes late.

const TYPING_MS = 600;
const RETRY_MS = 5000;
const TIMEOUT_MS = 90000; // Longer than the server waits for its database.
const REFUSALS = {
  403: "Not saved: this link no longer works.",
  404: "Not saved: this sample is no longer yours.",
};
const OUT_OF_DATE = "Not saved: this sample was changed in another tab or a workbook. Reload this page.";
const saveState = document.getElementById("save-state");
const retry = document.getElementById("retry");
const unsaved = new Map(); // Each changed card, with the number of its latest change.
let changes = 0;
let queue = Promise.resolve();
let timer;
let failure = "";
let outOfDate = "";

form.elements.page.value = crypto.getRandomValues(new Uint32Array(3)).join("x");
form.elements.change.value = changes;

function showSaveState() {
  const text = failure || outOfDate || (unsaved.size ? "Saving…" : "Saved");
  if (saveState.textContent !== text) saveState.textContent = text;
  saveState.parentElement.classList.toggle("failed", Boolean(failure || outOfDate));
  retry.hidden = !failure;
}

function autosaveBody(changed) {
  countTime();
  const body = new URLSearchParams(new FormData(form));
  body.set("intent", "autosave");
  body.delete("dimension");
  for (const card of changed) body.append("dimension", card.dataset.key);
  return body;
}

async function send() {
  if (!unsaved.size) return;
  const sent = new Map(unsaved);
  const request = { method: "POST", body: autosaveBody(sent.keys()), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const status = await fetch(form.action, request).then((reply) => reply.status, () => 0);
  // Only 204 will do: a hotel's sign-in page answers 200.
  // After 409 there is nothing to try again: the reloaded page shows what was kept.
  if (status === 204 || status === 409) {
    if (status === 409) outOfDate = OUT_OF_DATE;
    failure = "";
    for (const [card, change] of sent) if (unsaved.get(card) === change) unsaved.delete(card);
  } else {
    failure = REFUSALS[status] ?? "Not saved. Keep this page open: it will keep trying.";
    if (!REFUSALS[status]) saveIn(RETRY_MS);
  }
  showSaveState();
}

function save() {
  clearTimeout(timer);
  queue = queue.then(send);
  return queue;
}

function saveIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(save, delay);
}

form.addEventListener("input", ({ target }) => {
  const card = target.closest(".dimension");
  if (!card) return;
  for (const radio of card.querySelectorAll(":checked")) if (!isShown(radio)) radio.checked = false;
  if (target.type === "checkbox" && target.checked) {
    const rivals = card.querySelectorAll(target.matches("[data-alone]") ? ":checked:not([data-alone])" : "[data-alone]");
    for (const box of rivals) box.checked = false;
  }
  for (const error of card.querySelectorAll(".error")) error.hidden = true;
  if (!form.querySelector(".error:not([hidden])")) document.getElementById("unfinished")?.remove();
  unsaved.set(card, ++changes);
  form.elements.change.value = changes;
  showSaveState();
  saveIn(target.matches("textarea") ? TYPING_MS : 0);
});

// Leaving waits for the save, so that a dead connection cannot replace the answers with an error page.
async function afterSaving(leave) {
  await save();
  if (!unsaved.size) leave();
}

form.addEventListener("submit", (event) => {
  countTime();
  if (!unsaved.size) return;
  event.preventDefault();
  afterSaving(() => form.requestSubmit(event.submitter));
});
document.querySelector("nav").addEventListener("click", (event) => {
  if (!event.target.href || !unsaved.size || failure) return;
  event.preventDefault();
  afterSaving(() => location.assign(event.target.href));
});
retry.addEventListener("click", save);
addEventListener("online", save);
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
addEventListener("pageshow", (event) => event.persisted && !unsaved.size && location.reload());

// The current card, which is a dimension or a question, and its quotations.

let current;

function makeCurrent(card) {
  current = card;
  if (card !== cards[0] || card.matches(":focus-within")) document.getElementById("to-questions").hash = card.id;
  for (const other of cards) other.classList.toggle("current", other === card);
}

function goTo(card) {
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "start" });
}

function step(by) {
  const place = document.activeElement.closest(".actions") ? cards.length : cards.indexOf(current);
  if (place + by >= cards.length) goOn.focus();
  else goTo(cards[Math.max(place + by, 0)]);
}

function showQuotation(link) {
  const place = document.getElementById(link.hash.slice(1));
  const response = place.closest(".response");
  response.querySelector(".chosen")?.classList.remove("chosen");
  place.classList.add("chosen");
  const offset = place.getBoundingClientRect().top - response.getBoundingClientRect().top;
  if (getComputedStyle(response).overflowY === "visible") place.scrollIntoView({ block: "center" });
  else response.scrollTop += offset - response.clientHeight / 4;
}

for (const card of cards) card.addEventListener("focusin", () => makeCurrent(card));
for (const link of form.querySelectorAll(".quotation a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    showQuotation(link);
  });
}

// Shortcuts. A digit means what it says in the question that has the focus.

const SETTING = "evenhand-shortcuts";
const shortcuts = document.getElementById("shortcuts");

function focusOn(control) {
  control.focus({ preventScroll: true });
  current.scrollIntoView({ block: "nearest" });
  (control.closest("fieldset") ?? control).scrollIntoView({ block: "nearest" });
  control.scrollIntoView({ block: "nearest" }); // A long list of options may not fit.
}

function choose(key) {
  const scope = (/\d/.test(key) && document.activeElement.closest(".reason, .corrected_score")) || current;
  const radio = [...scope.querySelectorAll("[data-shortcut]")].find(
    (input) => input.dataset.shortcut === key && isShown(input),
  );
  if (!radio) return false;
  radio.click();
  const question = radio.closest("fieldset");
  const following = question.nextElementSibling;
  const next = following && [...following.querySelectorAll("input")].find(isShown);
  if (radio.matches("[type=checkbox]:not([data-alone])")) focusOn(radio); // They may want more.
  else if (next) focusOn(following.querySelector(":checked") ?? next);
  else if (current.querySelector("textarea")?.offsetParent) focusOn(radio); // They may want to write.
  else step(1);
  return true;
}

const COMMANDS = {
  j: () => step(1),
  k: () => step(-1),
  q: () => current.querySelectorAll(".quotation a").forEach(showQuotation),
  r: () => responses[(responses.indexOf(document.activeElement) + 1) % responses.length].focus(),
  w: () => current.querySelectorAll("textarea").forEach((box) => box.focus()),
};

addEventListener("keydown", (event) => {
  const { target } = event;
  // Enter in a radio button would send the form, and so lock blind scores by accident.
  if (event.key === "Enter" && target.matches("input")) event.preventDefault();
  if (!shortcuts.checked || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.key === "Escape") focusOn(current);
  if (target.matches("textarea") || event.repeat || event.key.length !== 1) return;
  const key = event.key.toLowerCase();
  if (COMMANDS[key]) COMMANDS[key]();
  // Past the last card, one key too many must not change its answer.
  else if (target.closest(".actions") || !choose(key)) return;
  event.preventDefault();
});

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null; // Storage is blocked, so the setting lasts for this page only.
  }
}

shortcuts.checked = withStorage((storage) => storage.getItem(SETTING)) !== "off";
shortcuts.addEventListener("change", () => {
  withStorage((storage) => storage.setItem(SETTING, shortcuts.checked ? "on" : "off"));
  form.classList.toggle("with-shortcuts", shortcuts.checked);
});
form.classList.toggle("with-shortcuts", shortcuts.checked);
document.getElementById("keys").hidden = false;

if (matchMedia("(44rem < width <= 60rem) and (height > 32rem)").matches) {
  for (const scenario of document.querySelectorAll(".scenario")) scenario.open = false;
}
makeCurrent(cards[0]);
const firstError = form.querySelector(".dimension .error");
if (firstError) goTo(firstError.closest(".dimension"));
else form.querySelector(".notice")?.scrollIntoView({ block: "nearest" }); // On a phone, it follows the texts.
