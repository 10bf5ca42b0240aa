// Gives every figure buttons that save it as SVG or PNG, and every table one that saves it as CSV.
"use strict";

// Strings become text nodes, so nothing that people or models wrote is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const saving = (() => {
  // The rule of evenhand/tables/escaping.py, so that Evenhand reads the original text back.
  const FORMULA_START = /^'*(?:[\t\r\n]|[\s\p{Z}]*[=+\-@＝＋－＠])/u;
  const NUMBER = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$/;
  const SHOWN_NUMBER = /^[+−]?(?:\d+|\d{1,3}(?:,\d{3})+)(?:\.\d+)?%?$/;
  const INTERVAL = /^(?:(\S+) to (\S+)|no interval)(?:; n\s=\s([\d,]+))?(?:\n(.+))?$/s;
  const marks = document.documentElement.dataset.marks.split(" ").filter(Boolean);

  // The issue and item that a figure or table shows, where the report has any.
  const scopeOf = (holder) => ({
    ...holder.closest("[data-shown-issue]")?.dataset,
    ...holder.closest("[data-shown-item]")?.dataset,
  });

  // A cell is its text, maybe in a link or a button, then maybe a detail in small print.
  const textOf = (cell) => {
    const detail = cell.querySelector("small");
    return detail ? cell.textContent.slice(0, -detail.textContent.length - 1) : cell.textContent;
  };

  function value(text) {
    if (text === "undefined") return "";
    if (/^[<>]\d+%$/.test(text)) return text[0] + value(text.slice(1));
    if (!SHOWN_NUMBER.test(text)) return text;
    const digits = text.replace("−", "-").replace(/[+,%]/g, "");
    return text.endsWith("%") ? String(Number(`${digits}e-2`)) : digits;
  }

  function columnsOf(header, cells, isFirst) {
    const columns = [[header, ...cells.map(textOf).map((text) => (isFirst ? text : value(text)))]];
    const details = cells.map((cell) => cell.querySelector("small")?.textContent ?? "");
    if (!details.some(Boolean)) return columns;
    if (!details.every((detail) => !detail || INTERVAL.test(detail))) {
      return [...columns, [`${header}: detail`, ...details]];
    }
    ["ci_low", "ci_high", "n", "detail"].forEach((name, index) => {
      const values = details.map((detail) => value(detail.match(INTERVAL)?.[index + 1] ?? ""));
      if (values.some(Boolean)) columns.push([`${header}: ${name}`, ...values]);
    });
    return columns;
  }

  function csvOf(table) {
    const [head, ...rows] = table.rows;
    const columns = [...head.cells].flatMap((header, index) =>
      columnsOf(header.textContent, rows.map((row) => row.cells[index] ?? element("td")), index === 0),
    );
    const item = scopeOf(table).shownItem;
    if (item) columns.push(["item", ...rows.map(() => item)]);
    for (const mark of marks) columns.push([mark, ...rows.map(() => "True")]);
    const field = (text) => {
      const safe = FORMULA_START.test(text) && !NUMBER.test(text) ? `'${text}` : text;
      return `"${safe.replaceAll('"', '""')}"`;
    };
    return columns[0].map((_, row) => `${columns.map((column) => field(column[row])).join(",")}\r\n`).join("");
  }

  function download(blob, holder, title, extension) {
    const { shownIssue, shownItem, issueName, itemName } = scopeOf(holder);
    const issue = shownIssue === "all" ? "all issues" : shownIssue;
    const item = itemName && (shownItem === "all" ? "all items" : shownItem);
    // Each part is cut from its middle, because names tend to differ at their ends.
    const parts = [marks.length && "simulated", issue, item, title.replace(`${issueName}: `, "")]
      .filter(Boolean)
      .map((part) => part.replace(/^(.{45}).{10,}(.{25})$/su, "$1 $2"));
    const name = parts.join(" ").toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu)?.join("-") ?? "report";
    const href = URL.createObjectURL(blob);
    element("a", { href, download: `${name}.${extension}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  function saveTable(table, title) {
    // Without the byte order mark, Excel misreads UTF-8.
    download(new Blob(["\uFEFF", csvOf(table)], { type: "text/csv" }), table, title, "csv");
  }

  async function saveFigure(plot, title, format) {
    figures.draw(plot);
    const { issueName, itemName } = scopeOf(plot);
    const heading = [title, document.title, issueName && `Issue: ${issueName}`, itemName && `Item: ${itemName}`, plot.dataset.key];
    download(await pictureOf(plot, heading.filter(Boolean), format), plot, title, format);
  }

  const button = (text, title, onclick) =>
    element("button", { type: "button", onclick, ariaLabel: `${text}: ${title}` }, text);

  function equip(root) {
    for (const plot of root.querySelectorAll(".plot")) {
      const { title } = plot.dataset;
      const buttons = ["svg", "png"].map((format) =>
        button(`Save ${format.toUpperCase()}`, title, () => saveFigure(plot, title, format)),
      );
      plot.parentElement.append(element("div", { className: "tools" }, ...buttons));
    }
    for (const holder of root.querySelectorAll(".table")) {
      const table = holder.querySelector("table");
      const title = table.parentElement.ariaLabel;
      const tools = element("div", { className: "tools" }, button("Save CSV", title, () => saveTable(table, title)));
      const rest = table.tBodies[1];
      if (rest) {
        const more = button("Show all rows", title, () => {
          rest.hidden = !rest.hidden;
          holder.querySelector(".cut").hidden = !rest.hidden;
          more.textContent = rest.hidden ? "Show all rows" : "Show fewer rows";
          more.ariaLabel = `${more.textContent}: ${title}`;
        });
        tools.prepend(more);
      }
      holder.append(tools);
    }
  }

  equip(document);
  return { equip, textOf };
})();
