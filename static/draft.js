// Keeps a page's unsent answers in this tab, for a reload, Back, or a look at the withdrawal page.
// Any other page that loads this erases them. The survey works without it.
(() => {
  const PREFIX = "evenhand-draft";
  const form = document.querySelector("form[data-draft]");
  // The action names the participant and the step, so an old page that Back revives has a draft of its own.
  const key = form && `${PREFIX} ${form.action}`;

  // Release 0.1.0 stored one draft, under PREFIX alone and without the step in its fields' names.
  function migrate(old, texts) {
    const [path, step, [first]] = JSON.parse(old.page);
    const bare = (text) => text?.replace(/\s/g, "");
    if (path !== location.pathname || step !== form.elements.step.value || bare(first) !== bare(texts[0])) return;
    const renamed = old.answers.map(([name, value]) => [`step${step}-${name}`, value]);
    const answers = renamed.filter(([name]) => form.elements[name]);
    sessionStorage.setItem(key, JSON.stringify({ shown: JSON.stringify(texts), answers }));
  }

  try {
    const beforeUpgrade = JSON.parse(sessionStorage.getItem(PREFIX));
    for (const other of Object.keys(sessionStorage)) {
      if (other.startsWith(PREFIX) && other !== key) sessionStorage.removeItem(other);
    }
    if (!form) return;

    // The texts tie the answers to the very response and questions shown.
    const texts = [...document.querySelectorAll(".chat, legend, form label")].map((part) => part.textContent);
    const shown = JSON.stringify(texts);
    if (beforeUpgrade) migrate(beforeUpgrade, texts);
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
