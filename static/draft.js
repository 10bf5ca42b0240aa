// Keeps a page's unsent answers in this tab, for a reload, Back, or a look at the withdrawal page.
// Any other page that loads this erases them. The survey works without it.
(() => {
  const PREFIX = "evenhand-draft";
  const form = document.querySelector("form[data-draft]");
  // The action names the participant and the step, so an old page that Back revives has a draft of its own.
  const key = form && `${PREFIX} ${form.action}`;
  try {
    for (const other of Object.keys(sessionStorage)) {
      if (other.startsWith(PREFIX) && other !== key) sessionStorage.removeItem(other);
    }
    if (!form) return;

    // The texts tie the answers to the very response and questions shown.
    const texts = [...document.querySelectorAll(".chat, legend, form label")].map((part) => part.textContent);
    const shown = JSON.stringify(texts);
    const draft = JSON.parse(sessionStorage.getItem(key));
    if (draft?.shown === shown) {
      for (const box of form.querySelectorAll("[type=checkbox]")) box.checked = false;
      for (const [name, value] of draft.answers) {
        const field = form.elements[name];
        if (field.type === "checkbox") field.checked = true;
        else field.value = value;
      }
    } else {
      sessionStorage.removeItem(key);
    }
    form.addEventListener("input", () => {
      sessionStorage.setItem(key, JSON.stringify({ shown, answers: [...new FormData(form)] }));
    });
  } catch {
    // The browser forbids storage.
  }
})();
