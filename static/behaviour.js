// Counts how a page's texts were entered, and switches away from it, for surveys/behaviour.py.
// Only counts leave this script. The survey works without it.
// It waits for the page to show, so that a restored draft does not look like inserted text.
addEventListener("pageshow", () => {
  const LONGEST_PAUSE = 2000;
  const KEY_REACH = 1000;
  const field = document.getElementById("behaviour");
  const boxes = [...field.form.querySelectorAll("textarea")];
  // A phone's keyboard inserts whole words and dictation without keys, so that count is missing there.
  const isTouch = matchMedia("(pointer: coarse)").matches;

  // After an error or a reload, the field has the counts so far.
  const earlier = field.value.split(",").map((part) => Math.max(0, parseInt(part, 10) || 0));
  let [, pasted = 0, inserted = 0, keys = 0, milliseconds = 0, switches = 0] = earlier;
  const earlierOrigin = () => (pasted-- > 0 ? "pasted" : inserted-- > 0 ? "inserted" : "own");
  // Each character keeps its origin, so that what is deleted again does not count.
  const texts = boxes.map((box) => ({ box, seen: [...box.value], origins: [...box.value].map(earlierOrigin) }));
  let lastKey = null;
  let keyAwaitsText = false;
  let moved = "";

  const letters = (text) => text.replace(/\P{L}/gu, "");
  const isQuoted = (text) => letters(document.body.textContent + moved).includes(letters(text));

  function originOf(added, event) {
    const type = event.inputType ?? "";
    if (/^insertFrom(Paste|Drop)/.test(type)) return isQuoted(added) ? "own" : "pasted";
    const isTyped = keyAwaitsText && event.timeStamp - lastKey < KEY_REACH;
    // Input methods, dictation, spelling corrections and undo.
    const isAssisted = event.isComposing || /Composition|Replacement|^history/.test(type);
    return isTyped || isAssisted ? "own" : "inserted";
  }

  function follow(text, event) {
    const [before, now] = [text.seen, [...text.box.value]];
    const shorter = Math.min(before.length, now.length);
    let [start, end] = [0, 0];
    while (start < shorter && before[start] === now[start]) start++;
    while (start + end < shorter && before[before.length - 1 - end] === now[now.length - 1 - end]) end++;
    const added = now.slice(start, now.length - end);
    const origin = added.length && originOf(added.join(""), event);
    const rest = text.origins.slice(before.length - end);
    text.origins = text.origins.slice(0, start).concat(added.fill(origin), rest);
    text.seen = now;
  }

  function report() {
    const all = texts.flatMap((text) => text.origins);
    const count = (origin) => all.filter((each) => each === origin).length;
    const typing = [all.length, count("pasted"), isTouch ? "" : count("inserted"), keys, Math.round(milliseconds)];
    field.value = [...(boxes.length ? typing : typing.fill("")), switches, navigator.webdriver ? 1 : 0].join();
    const comment = texts.find((text) => text.box.id === "feedback-input");
    if (comment) document.getElementById("pasted").value = comment.origins.includes("pasted") ? "1" : "0";
  }

  for (const text of texts) {
    text.box.addEventListener("keydown", (event) => {
      const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey;
      if (isShortcut || ["Shift", "Alt", "AltGraph", "Tab"].includes(event.key)) return;
      if (!event.repeat) {
        keys++;
        if (lastKey !== null) milliseconds += Math.min(event.timeStamp - lastKey, LONGEST_PAUSE);
      }
      [lastKey, keyAwaitsText] = [event.timeStamp, true];
    });
    text.box.addEventListener("input", (event) => {
      follow(text, event);
      keyAwaitsText = false;
      report();
    });
    for (const name of ["copy", "cut", "dragstart"]) {
      text.box.addEventListener(name, () => (moved = text.box.value));
    }
  }
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) switches++;
    report();
  });
  // A program may set a value without any event.
  field.form.addEventListener("submit", (event) => {
    for (const text of texts) follow(text, event);
    report();
  });
  report();
}, { once: true });
