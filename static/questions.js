// Adds sliders, shows follow-up questions at once, and keeps options consistent. The survey works without it.
(() => {
  const form = document.querySelector("main form");
  const changed = (field) => field.dispatchEvent(new Event("input", { bubbles: true }));
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

  // In Unicode, each script's digits stand in runs of ten from zero.
  function digitValue(digit) {
    let below = 0;
    while (/\p{Nd}/u.test(String.fromCodePoint(digit.codePointAt(0) - below - 1))) below += 1;
    return below % 10;
  }

  // Only the box is posted, so a slider that nobody touched gives no answer.
  function addSlider(place) {
    const box = place.querySelector("input");
    const { minimum, maximum, clear } = place.dataset;
    const range = make("input", { type: "range", min: minimum, max: maximum });
    const button = make("button", { type: "button", textContent: clear });
    box.labels[0].id = `${box.id}-label`;
    range.setAttribute("aria-labelledby", box.labels[0].id);
    range.setAttribute("aria-describedby", box.getAttribute("aria-describedby"));
    button.setAttribute("aria-describedby", box.labels[0].id);
    place.prepend(range);
    place.append(button);

    const follow = () => {
      const typed = box.value.trim().replace(/\p{Nd}/gu, digitValue);
      const isSet = /^-?\d+$/.test(typed) && +typed >= +minimum && +typed <= +maximum;
      range.value = isSet ? typed : (+minimum + +maximum) / 2;
      range.classList.toggle("unset", !isSet);
      if (isSet) range.removeAttribute("aria-valuetext");
      else range.setAttribute("aria-valuetext", place.previousElementSibling.textContent);
    };
    const set = (value) => {
      box.value = value;
      changed(box);
    };
    // A tap on the middle moves nothing, and is an answer all the same. A finger's tap sends no click.
    for (const event of ["input", "click", "pointerup"]) range.addEventListener(event, () => set(range.value));
    button.addEventListener("click", () => set(""));
    box.addEventListener("input", follow);
    follow();
  }

  function keepConsistent(field) {
    const options = field.closest(".options");
    if (field.closest(".other") && field.value.trim()) {
      field = field.closest(".other").previousElementSibling.control;
      field.checked = true;
    }
    if (field.type !== "checkbox" || !field.checked) return;
    for (const other of options.querySelectorAll("[type=checkbox]")) {
      if (other !== field && ("alone" in field.dataset || "alone" in other.dataset)) other.checked = false;
    }
  }

  // In the page's order, because one may depend on another.
  function showFollowUps() {
    for (const question of form.querySelectorAll(".follow-up")) {
      const posted = new FormData(form);
      const applies = JSON.parse(question.dataset.shownBy).some(([name, value]) => posted.get(name) === value);
      question.hidden = question.disabled = !applies;
    }
  }

  form.querySelectorAll(".slider").forEach(addSlider);
  // While the event is captured, so that the draft is saved afterwards.
  form.addEventListener("input", (event) => {
    keepConsistent(event.target);
    showFollowUps();
  }, true);
  showFollowUps();
  addEventListener("pageshow", showFollowUps);
})();
