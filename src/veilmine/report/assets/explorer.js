// Tables that can be filtered, sorted, paged and printed. On screen, one page of rows is drawn.

const MOST_PRINTED = 10_000; // More rows would stall a browser.
const PRINTED_UNASKED = 200;

function explore(section) {
  const table = data[section.id];
  const { sides, figures } = table;
  const find = (selector) => section.querySelector(selector);
  const headers = [...section.querySelectorAll("th")];
  const fields = [...section.querySelectorAll(".filters input")];
  const [size, jump, count, told] = ["select", "[name=page]", "output", ".told"].map(find);
  const [previous, next] = section.querySelectorAll(".pager button");
  const rows = [...figures.support.keys()];
  const plot = find("figure") && scatter(find("figure"), table, choose);
  let pinned = false; // Whether the chosen row is shown though the filters leave it out.
  let [sorted, kept, page, chosen, order] = [rows, rows, 0, null, null];

  function cell(header, row) {
    const name = header.dataset.column;
    let made;
    if (name in sides) {
      made = element("td", "", ...chips(sides[name][row]));
      if (name === "consequents" && table.reversed[row])
        made.append(" ", element("small", "reversed", `reversed by ${table.reversed[row]}`));
    } else if (name === "significant") {
      const [low, high] = ["low", "high"].map((end) => figures[`${table.tested}_${end}`]?.[row]);
      const short = low > 1 || (table.tested !== "lift" && high && high < 1) ? "unsure" : "no";
      const verdict = figures.altered?.[row] ? "altered" : figures.significant[row] ? "yes" : short;
      made = element("td", `number verdict ${verdict}`, verdict);
      if (verdict === "unsure") made.append(" ", element("small", "", "one of many tried"));
    } else {
      const note = qualifier(table, name, row);
      const text = written(name, figures[name][row]);
      made = element("td", note === "altered" ? "number altered" : "number", text);
      if (note) made.append(" ", element("small", "", note));
    }
    made.dataset.label = header.textContent;
    return made;
  }

  function fill(start, end) {
    const shown = kept.slice(start, end);
    const lines = [...(pinned ? [chosen] : []), ...shown].map((row) =>
      element("tr", row === chosen ? "chosen" : "", ...headers.map((each) => cell(each, row))),
    );
    find("tbody").replaceChildren(...lines);
    const among = kept.length < rows.length ? ` that match, among ${whole(rows.length)}` : "";
    count.value = kept.length
      ? `${whole(start + 1)} to ${whole(start + shown.length)} of ${whole(kept.length)}${among}`
      : "Nothing matches.";
  }

  function show(wanted) {
    const pages = Math.max(Math.ceil(kept.length / size.value), 1);
    page = Math.min(Math.max(Math.floor(wanted) || 0, 0), pages - 1);
    fill(page * size.value, (page + 1) * size.value);
    [jump.value, jump.max, find(".pages").textContent] = [page + 1, pages, ` of ${whole(pages)}`];
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    [previous.ariaDisabled, next.ariaDisabled] = [page === 0, page === pages - 1];
  }

  function filter(wanted = 0) {
    const tests = fields.filter(isSet).flatMap((field) => testsOf(field, table));
    kept = sorted.filter((row) => tests.every((test) => test(row)));
    find(".nothing").hidden = kept.length > 0;
    for (const button of section.querySelectorAll(".tools button")) button.disabled = !kept.length;
    const unread = fields.find((field) => field.inputMode === "decimal" && isNaN(numberIn(field)));
    told.textContent = unread ? `\u201c${unread.value}\u201d is not a number.` : "";
    pinned = false;
    show(wanted);
    plot?.(kept, chosen);
  }

  function sort(wanted) {
    order = wanted;
    const { name, rising } = order ?? {};
    for (const header of headers) {
      header.ariaSort =
        header.dataset.column === name ? (rising ? "ascending" : "descending") : null;
    }
    const key = name in sides ? (row) => setRanks()[sides[name][row]] : (row) => figures[name][row];
    sorted = order ? [...rows].sort((a, b) => (rising ? key(a) - key(b) : key(b) - key(a))) : rows;
  }

  function choose(row) {
    chosen = row;
    pinned = !kept.includes(row);
    told.textContent = pinned ? "The marked row is shown although your filters leave it out." : "";
    show(pinned ? page : kept.indexOf(row) / size.value);
    plot?.(kept, chosen);
    Object.assign(find(".chosen"), { tabIndex: -1, ariaCurrent: true }).focus();
    remember();
  }

  function turn(wanted) {
    show(wanted);
    if (find(".tools").getBoundingClientRect().top < 0) find(".tools").scrollIntoView();
  }

  // Browsers refill boxes after Back without telling a script, so they are told not to, and the
  // boxes and the table are both restored from the history.
  const entered = (field) => (field.type === "checkbox" ? field.checked : field.value);
  const enter = (field, value) => (field[field.type === "checkbox" ? "checked" : "value"] = value);
  function remember() {
    const own = { values: fields.map(entered), size: size.value, order, page, chosen };
    try {
      history.replaceState({ ...history.state, [section.id]: { ...own, rows: rows.length } }, "");
    } catch {
      // Some viewers keep no history. The boxes then come back empty, and the table whole.
    }
  }
  function restore() {
    const own = history.state?.[section.id];
    if (own?.rows === rows.length && own.values.length === fields.length) {
      fields.forEach((field, at) => enter(field, own.values[at]));
      [size.value, chosen, page] = [own.size, own.chosen, own.page];
      sort(own.order);
    }
    filter(page);
  }

  /** All rows that match, if they are asked for or few; else the page that is on screen. */
  function fillForPrint(asked) {
    if (kept.length <= (asked ? MOST_PRINTED : PRINTED_UNASKED)) fill(0, kept.length);
    else
      count.value += `. The rest are not printed. The table's Print button takes up to ${whole(MOST_PRINTED)}, and Download CSV all.`;
    const set = fields
      .filter(isSet)
      .map((field) =>
        `${field.labels[0].textContent} ${field.type === "checkbox" ? "" : field.value}`.trim(),
      );
    told.textContent = set.length ? `Filter: ${set.join("; ")}` : "";
  }

  function tell(done) {
    told.textContent = `${done} ${whole(kept.length)} ${kept.length === 1 ? section.id.slice(0, -1) : section.id}.`;
  }

  const actions = {
    download() {
      download(cellsOf(table, kept), `${section.id}.csv`);
      tell("Downloaded");
    },
    copy: () =>
      copy(cellsOf(table, kept)).then(
        () => tell("Copied"),
        () => (told.textContent = "This browser does not allow copying here. Use Download CSV."),
      ),
    print() {
      if (kept.length > MOST_PRINTED) {
        told.textContent = `A browser cannot print so many. Filter to ${whole(MOST_PRINTED)} or fewer, or download them.`;
        return;
      }
      toPrint = section;
      print();
    },
  };

  const left = [find(".scope"), find(".cut")].map((each) => each?.textContent ?? "").join(" ");
  find(".nothing").textContent =
    `The data may still have it, as this page holds only some ${section.id}. ${left}`;
  for (const header of headers) {
    header.addEventListener("click", () => {
      const name = header.dataset.column;
      sort({ name, rising: order?.name === name ? !order.rising : name in sides });
      filter();
    });
  }
  for (const field of fields) field.addEventListener("input", () => filter());
  for (const button of [previous, next])
    button.addEventListener("click", () => turn(page + Number(button.value)));
  for (const [name, action] of Object.entries(actions))
    find(`[name=${name}]`).addEventListener("click", action);
  size.addEventListener("change", () => turn(0));
  jump.addEventListener("change", () => turn(jump.value - 1));
  for (const name of ["input", "change", "click"]) section.addEventListener(name, remember);
  addEventListener("hashchange", remember);
  addEventListener("pageshow", (event) => event.persisted && restore());
  restore();
  return {
    section,
    choose,
    fillForPrint,
    refill: () => filter(page),
    filtered: () => fields.some(isSet),
  };
}

let toPrint = null;
const explorers = [...document.querySelectorAll("section:has(.explorer)")].map(explore);

for (const button of document.querySelectorAll("#findings button")) {
  button.addEventListener("click", () => explorers[0].choose(Number(button.value)));
}

// A table's Print button, or a filter on it, prints its rows and nothing else.
addEventListener("beforeprint", () => {
  const asked = explorers.filter((each) => (toPrint ? each.section === toPrint : each.filtered()));
  document.body.classList.toggle("extract", asked.length > 0);
  for (const each of explorers) {
    each.section.classList.toggle("asked", asked.includes(each));
    each.refill();
    each.fillForPrint(asked.includes(each));
  }
});
addEventListener("afterprint", () => {
  toPrint = null;
  explorers.forEach((each) => each.refill());
});
