// Fills the page's slots with the parts of the chosen item and issue, and leads from a condition to its responses.
"use strict";

(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const frontier = document.getElementById("frontier");
  const choices = all(".controls select");
  const templates = all("template[data-item]");
  const opening = { item: templates[0].dataset.item, issue: frontier.dataset.issue };
  let shown = opening;

  // Without an issue, the parts that belong to the item as a whole.
  const viewOf = (issue) => templates.find(({ dataset }) => dataset.item === shown.item && dataset.issue === issue);

  function open(condition, origin) {
    const { issue } = origin.closest("[data-issue]").dataset;
    const measure = viewOf().dataset.description;
    showResponses({ condition, issue, issueName: viewOf(issue).dataset.name, item: shown.item, measure });
  }

  function linkRows(root) {
    for (const cell of all("table[data-conditions] tbody th", root)) {
      const condition = saving.textOf(cell);
      const onclick = () => open(condition, cell);
      const button = element("button", { type: "button", className: "name", ariaHasPopup: "dialog", onclick }, condition);
      cell.firstChild.replaceWith(button, " ");
    }
  }

  // Each part of the page that follows the choice, with the issue that it shows.
  const regions = () => [
    ...all("#frontier, #cost").map((region) => [region, shown.issue]),
    ...all("#scoreboard").map((region) => [region, opening.issue]),
    ...all(".panel[data-issue]").map((region) => [region, region.dataset.issue]),
  ];

  // saving.js names what it saves by these.
  function label(region, issue) {
    const names = { issueName: viewOf(issue).dataset.name, itemName: viewOf().dataset.name };
    Object.assign(region.dataset, { shownIssue: issue, shownItem: shown.item, ...names });
  }

  function fill(region, issue) {
    const part = (name) => viewOf(name === "scoreboard" ? undefined : issue).content.querySelector(`[data-part="${name}"]`);
    for (const holder of [region, ...all("[data-needs]", region)]) {
      if (holder.dataset.needs) holder.hidden = !part(holder.dataset.needs).hasChildNodes();
    }
    for (const slot of all("[data-slot]", region)) {
      figures.release(slot);
      slot.replaceChildren(...document.importNode(part(slot.dataset.slot), true).childNodes);
      figures.watch(slot);
      saving.equip(slot);
      linkRows(slot);
    }
    label(region, issue);
  }

  function show() {
    shown = { ...opening, ...Object.fromEntries(choices.map((choice) => [choice.id, choice.value])) };
    frontier.dataset.issue = shown.issue;
    const stale = regions().filter(([{ dataset }, issue]) => dataset.shownItem !== shown.item || dataset.shownIssue !== issue);
    for (const [region, issue] of stale) fill(region, issue);
    if (stale.length) document.querySelector(".controls [role=status]").textContent = frontier.querySelector("header :is(h1, h2)").textContent;
  }

  // The choice is kept in the address's query, which leaves its fragment to the links within the page.
  function keepChoice() {
    const address = new URL(location);
    for (const choice of choices) address.searchParams.set(choice.id, choice.value);
    history.replaceState(null, "", address);
  }

  function restoreChoice() {
    const kept = new URLSearchParams(location.search);
    for (const choice of choices) {
      choice.selectedIndex = Math.max(0, [...choice.options].findIndex(({ value }) => value === kept.get(choice.id)));
    }
    show();
  }

  for (const choice of choices) {
    choice.addEventListener("change", show);
    choice.addEventListener("change", keepChoice);
  }
  addEventListener("popstate", restoreChoice);
  document.addEventListener("choose", (event) => open(event.detail.condition, event.target));
  for (const part of all(".controls, .needs-script")) part.hidden = false;
  for (const [region, issue] of regions()) label(region, issue);
  linkRows(document);
  restoreChoice();
})();
