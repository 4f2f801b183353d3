// Fills the tables and the plot from the page's data. Labels only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const folded = (text) => text.normalize("NFKC").toLowerCase();
const foldedItems = data.items.map(folded);
const whole = (number) => number.toLocaleString("en");
const percent = (share) => `${share < 0.01 ? (share * 100).toPrecision(2) : (share * 100).toFixed(1)}%`;
const formats = { share: percent, ratio: (ratio) => ratio.toFixed(2) };

function element(name, className, ...content) {
  const made = document.createElement(name);
  made.className = className;
  made.append(...content);
  return made;
}

function chips(set) {
  return data.sets[set].flatMap((item) => [element("span", "item", data.items[item]), " "]);
}

let ranks;
/** Each set's place in alphabetical order. */
function setRanks() {
  if (!ranks) {
    const texts = data.sets.map((set) => set.map((item) => foldedItems[item]).join("\n"));
    const order = [...texts.keys()].sort((a, b) => (texts[a] > texts[b]) - (texts[a] < texts[b]));
    ranks = new Int32Array(order.length);
    order.forEach((set, place) => (ranks[set] = place));
  }
  return ranks;
}

/** The tests that a row must pass for what is typed in one field. */
function testsOf(field, kinds) {
  const columns = field.dataset.columns.split(" ").map(Number);
  if (field.type === "number") {
    const least = (Number(field.value) / field.dataset.scale) * (1 - 1e-9);
    const [at] = columns;
    return [(row) => (kinds[at] === "set" ? data.sets[row[at]].length : row[at]) >= least];
  }
  return (folded(field.value).match(/-?"[^"]+"|\S+/g) ?? []).map((term) => {
    const without = /^-./.test(term);
    const word = term.slice(Number(without)).replace(/^"(.+)"$/, "$1");
    const items = foldedItems.map((item) => item.includes(word));
    const sets = data.sets.map((set) => set.some((item) => items[item]));
    return (row) => columns.some((at) => sets[row[at]]) !== without;
  });
}

/** A table that can be filtered, sorted and paged. Only one page of rows is ever in the document. */
function explore(root, rows) {
  const headers = [...root.querySelectorAll("th")];
  const kinds = headers.map((header) => header.dataset.kind);
  const fields = [...root.querySelectorAll("input")];
  const size = root.querySelector("select");
  const [previous, next] = root.querySelectorAll(".pager button");
  const figure = root.querySelector("figure");
  const plot = figure && scatter(figure, rows, choose);
  let [sorted, kept, page, chosen] = [rows, rows, 0, null];

  function line(row) {
    const cells = row.map((value, at) => {
      const cell =
        kinds[at] === "set"
          ? element("td", "", ...chips(value))
          : element("td", "number", formats[kinds[at]](value));
      cell.dataset.label = headers[at].textContent;
      return cell;
    });
    return element("tr", row === chosen ? "chosen" : "", ...cells);
  }

  function show(wanted) {
    page = wanted;
    const start = page * size.value;
    const shown = kept.slice(start, start + Number(size.value));
    root.querySelector("tbody").replaceChildren(...shown.map(line));
    const among = kept.length < rows.length ? ` that match, among ${whole(rows.length)}` : "";
    root.querySelector("output").value = kept.length
      ? `${whole(start + 1)} to ${whole(start + shown.length)} of ${whole(kept.length)}${among}`
      : "Nothing matches.";
    previous.disabled = page === 0;
    next.disabled = start + shown.length === kept.length;
  }

  function filter() {
    const tests = fields.filter((field) => field.value).flatMap((field) => testsOf(field, kinds));
    kept = sorted.filter((row) => tests.every((test) => test(row)));
    show(0);
    plot?.(kept);
  }

  function sort(header, at) {
    const before = header.getAttribute("aria-sort");
    const rising = before ? before === "descending" : kinds[at] === "set";
    headers.forEach((each) => each.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", rising ? "ascending" : "descending");
    const key = kinds[at] === "set" ? (row) => setRanks()[row[at]] : (row) => row[at];
    sorted = [...rows].sort((a, b) => (rising ? key(a) - key(b) : key(b) - key(a)));
    filter();
  }

  function choose(row) {
    chosen = row;
    show(Math.floor(kept.indexOf(row) / size.value));
    root.querySelector(".chosen").scrollIntoView({ block: "nearest" });
  }

  headers.forEach((header, at) => header.addEventListener("click", () => sort(header, at)));
  fields.forEach((field) => field.addEventListener("input", filter));
  size.addEventListener("change", () => show(0));
  for (const button of [previous, next]) {
    button.addEventListener("click", () => show(page + Number(button.value)));
  }
  filter();
}

function extent(rows, at) {
  return rows.reduce(
    ([low, high], row) => [Math.min(low, row[at]), Math.max(high, row[at])],
    [Infinity, -Infinity],
  );
}

/** Draws support against confidence on fixed axes; returns a function that takes the rules to show. */
function scatter(figure, rules, choose) {
  const [SUPPORT, CONFIDENCE, LIFT, SHADES] = [2, 3, 4, 12];
  const canvas = figure.querySelector("canvas");
  const tip = figure.querySelector(".tip");
  const pen = canvas.getContext("2d");
  const [rarest, commonest] = extent(rules, SUPPORT);
  const [leftmost, rightmost] = [rarest / 1.1, Math.min(commonest * 1.1, 1.02)];
  const lowest = Math.min(Math.floor(extent(rules, CONFIDENCE)[0] * 10 + 1e-4) / 10, 0.9);
  const [weakest, strongest] = extent(rules, LIFT);
  const along = (value, low, high) => Math.log(value / low) / (Math.log(high / low) || 1);
  let [shown, width, height] = [rules, 0, 0];
  const x = (support) => 58 + (width - 74) * along(support, leftmost, rightmost);
  const y = (confidence) => 10 + ((height - 52) * (1 - confidence)) / (1 - lowest);
  figure.querySelector(".low").textContent = formats.ratio(weakest);
  figure.querySelector(".high").textContent = formats.ratio(strongest);

  function supportTicks() {
    const steps = rightmost / leftmost > 8 ? [1, 2, 5] : [1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9];
    const ticks = [...Array(10).keys()]
      .flatMap((power) => steps.map((step) => step * 10 ** (power - 9)))
      .filter((tick) => tick >= leftmost && tick <= rightmost);
    const spaced = [];
    for (const tick of ticks.length ? ticks : [rarest]) {
      if (!spaced.length || x(tick) - x(spaced.at(-1)) > 40) spaced.push(tick);
    }
    return spaced;
  }

  function drawAxes(colour) {
    const label = (share) => `${Number((share * 100).toPrecision(3))}%`;
    const write = (text, left, top, align) => {
      [pen.fillStyle, pen.textAlign] = [colour("--quiet"), align];
      pen.fillText(text, left, top);
      pen.fillStyle = colour("--line");
    };
    for (const tick of supportTicks()) {
      write(label(tick), x(tick), height - 29, "center");
      pen.fillRect(Math.round(x(tick)), y(1), 1, y(lowest) - y(1));
    }
    for (let tick = 1; tick > lowest - 1e-6; tick -= lowest > 0.65 ? 0.05 : 0.1) {
      write(label(Math.round(tick * 100) / 100), x(leftmost) - 6, y(tick), "right");
      pen.fillRect(x(leftmost), Math.round(y(tick)), x(rightmost) - x(leftmost), 1);
    }
    write("Support", (x(leftmost) + x(rightmost)) / 2, height - 10, "center");
    pen.rotate(-Math.PI / 2);
    write("Confidence", -(y(1) + y(lowest)) / 2, 8, "center");
    pen.rotate(Math.PI / 2);
  }

  function drawRules(colour) {
    // Of the rules that share a pixel, only the one with the highest lift is drawn.
    const pixels = new Map();
    for (const rule of shown) {
      const pixel = Math.round(x(rule[SUPPORT])) * 4096 + Math.round(y(rule[CONFIDENCE]));
      if (!(pixels.get(pixel)?.[LIFT] >= rule[LIFT])) pixels.set(pixel, rule);
    }
    const layers = Array.from({ length: SHADES }, () => []);
    for (const rule of pixels.values()) {
      layers[Math.round(along(rule[LIFT], weakest, strongest) * (SHADES - 1))].push(rule);
    }
    const radius = pixels.size > 5000 ? 1.5 : pixels.size > 400 ? 2.5 : 3.5;
    layers.forEach((layer, shade) => {
      const part = (100 * shade) / (SHADES - 1);
      pen.fillStyle = `color-mix(in srgb, ${colour("--high")} ${part}%, ${colour("--low")})`;
      for (const rule of layer) {
        pen.beginPath();
        pen.arc(x(rule[SUPPORT]), y(rule[CONFIDENCE]), radius, 0, 2 * Math.PI);
        pen.fill();
      }
    });
  }

  function draw() {
    const style = getComputedStyle(canvas);
    const colour = (name) => style.getPropertyValue(name);
    const scale = Math.max(devicePixelRatio, 2);
    [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * scale, height * scale];
    pen.scale(scale, scale);
    [pen.font, pen.textBaseline] = [`12px ${style.fontFamily}`, "middle"];
    drawAxes(colour);
    drawRules(colour);
  }

  function nearest({ offsetX, offsetY }) {
    let [found, least] = [null, 12 ** 2];
    for (const rule of shown) {
      const apart = (x(rule[SUPPORT]) - offsetX) ** 2 + (y(rule[CONFIDENCE]) - offsetY) ** 2;
      if (apart < least) [found, least] = [rule, apart];
    }
    return found;
  }

  canvas.addEventListener("pointermove", (event) => {
    const rule = nearest(event);
    tip.hidden = !rule;
    if (!rule) return;
    const figures = `Support ${percent(rule[SUPPORT])}, confidence ${percent(rule[CONFIDENCE])}, lift ${formats.ratio(rule[LIFT])}`;
    tip.replaceChildren(...chips(rule[0]), "\u2192 ", ...chips(rule[1]), element("p", "", figures));
    const left = event.offsetX < width / 2;
    tip.style.left = left ? `${event.offsetX + 12}px` : "";
    tip.style.right = left ? "" : `${width - event.offsetX + 12}px`;
    tip.style.top = `${event.offsetY + 12}px`;
  });
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("click", (event) => {
    const rule = nearest(event);
    if (rule) choose(rule);
  });
  addEventListener("resize", draw);
  for (const query of ["(prefers-color-scheme: dark)", "print"]) {
    matchMedia(query).addEventListener("change", draw);
  }
  return (kept) => {
    shown = kept;
    draw();
  };
}

for (const root of document.querySelectorAll(".explorer")) {
  explore(root, data[root.parentElement.id]);
}
