// Rows that leave the page, as CSV. Each carries the page's title, and so its protection.

const [formula, plainNumber] = data.formula.map((source) => new RegExp(source));
const asText = (text) => (formula.test(text) && !plainNumber.test(text) ? `'${text}` : text);

/** A header and then the `rows` of `table`, as cells that no spreadsheet would run. */
function cellsOf({ sides, figures, reversed }, rows) {
  const flags = ["significant", "altered"];
  const numbers = ["support", "confidence", "lift", "risk_ratio"].flatMap((name) => [
    name,
    `${name}_low`,
    `${name}_high`,
  ]);
  const names = [...numbers, ...flags].filter((name) => name in figures);
  const text = (set) => asText(data.sets[set].map((item) => data.labels[item]).join(", "));
  const value = (name, own) => String(flags.includes(name) ? own === 1 : (own ?? ""));
  const turned = Object.keys(reversed).length ? ["reversed_by"] : [];
  const about = {
    ...(data.given && { given: asText(data.given) }),
    source: asText(document.title),
  };
  return [
    [...Object.keys(sides), ...names, ...turned, ...Object.keys(about)],
    ...rows.map((row) => [
      ...Object.values(sides).map((column) => text(column[row])),
      ...names.map((name) => value(name, figures[name][row])),
      ...turned.map(() => asText(reversed[row] ?? "")),
      ...Object.values(about),
    ]),
  ];
}

function csv(cells) {
  // A spreadsheet may split on any of these, whichever separator the file uses.
  const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return cells.map((line) => `${line.map(quoted).join(",")}\r\n`).join("");
}

function download(cells, name) {
  // Without the byte order mark, Excel misreads accents.
  const file = new Blob(["\ufeff", csv(cells)], { type: "text/csv;charset=utf-8" });
  const link = Object.assign(element("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** As CSV for an editor, and as a table too, which a spreadsheet pastes into its columns. */
async function copy(cells) {
  const escaped = (cell) => cell.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const lines = cells.map((line) => `<tr><td>${line.map(escaped).join("</td><td>")}</td></tr>`);
  const forms = { "text/plain": csv(cells), "text/html": `<table>${lines.join("")}</table>` };
  const blobs = Object.entries(forms).map(([type, text]) => [type, new Blob([text], { type })]);
  await navigator.clipboard.write([new ClipboardItem(Object.fromEntries(blobs))]);
}
