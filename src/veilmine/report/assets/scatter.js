// The plot of support against confidence.

/** Draws on fixed axes, and returns a function that takes the rows to show and the one to mark. */
function scatter(figure, table, choose) {
  const SHADES = 12;
  const { support, confidence, lift, altered } = table.figures;
  const canvas = figure.querySelector("canvas");
  const tip = figure.querySelector(".tip");
  const pen = canvas.getContext("2d");
  const placed = (row) => lift[row] > 0;
  const rules = [...lift.keys()].filter(placed);
  const extent = (column) =>
    rules.reduce(
      ([low, high], row) => [Math.min(low, column[row]), Math.max(high, column[row])],
      [Infinity, 0],
    );
  const [rarest, commonest] = extent(support);
  const [leftmost, rightmost] = [rarest / 1.1, Math.min(commonest * 1.1, 1.02)];
  const lowest = Math.min(Math.floor(extent(confidence)[0] * 10 + 1e-4) / 10, 0.9);
  const [weakest, strongest] = extent(lift);
  const along = (value, low, high) => Math.log(value / low) / (Math.log(high / low) || 1);
  let [shown, drawn, marked, pointed, radius, width, height] = [rules, [], null, null, 0, 0, 0];
  const x = (share) => 58 + (width - 74) * along(share, leftmost, rightmost);
  const y = (share) => 10 + ((height - 52) * (1 - share)) / (1 - lowest);
  const centre = (row) => [x(support[row]), y(confidence[row])];
  figure.querySelector(".low").textContent = written("lift", weakest);
  figure.querySelector(".high").textContent = written("lift", strongest);
  figure.querySelector(".hollow").hidden = !altered?.includes(1);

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

  /** Of the rules that share a pixel, only that of the highest lift is drawn. Higher lies on top. */
  function layOut() {
    const pixels = new Map();
    for (const row of shown) {
      const [left, top] = centre(row).map(Math.round);
      if (!(lift[pixels.get(left * 4096 + top)] >= lift[row])) pixels.set(left * 4096 + top, row);
    }
    drawn = [...pixels.values()].sort((a, b) => lift[a] - lift[b]);
    radius = drawn.length > 5000 ? 1.5 : drawn.length > 400 ? 2.5 : 3.5;
  }

  function circle(row, size) {
    pen.beginPath();
    pen.arc(...centre(row), size, 0, 2 * Math.PI);
  }

  function drawRules(colour) {
    const [low, high, card] = ["--low", "--high", "--card"].map(colour);
    let last;
    for (const row of drawn) {
      const shade = Math.round(along(lift[row], weakest, strongest) * (SHADES - 1));
      if (shade !== last) {
        last = shade;
        pen.fillStyle = `color-mix(in srgb, ${high} ${(100 * shade) / (SHADES - 1)}%, ${low})`;
      }
      circle(row, radius);
      pen.fill();
      if (altered?.[row]) {
        pen.save();
        pen.fillStyle = card;
        circle(row, radius * 0.6);
        pen.fill();
        pen.restore();
      }
    }
  }

  function draw() {
    if (!canvas.clientWidth) return;
    const style = getComputedStyle(canvas);
    const colour = (name) => style.getPropertyValue(name);
    const scale = Math.max(devicePixelRatio, 2);
    [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * scale, height * scale];
    pen.scale(scale, scale);
    [pen.font, pen.textBaseline] = [`12px ${style.fontFamily}`, "middle"];
    layOut();
    drawAxes(colour);
    drawRules(colour);
    ring(rings.marked, shown.includes(marked) ? marked : null);
  }

  const rings = { marked: element("span", "ring marked"), pointed: element("span", "ring") };
  figure.append(rings.marked, rings.pointed);
  rings.pointed.hidden = true;
  function ring(mark, row) {
    mark.hidden = row === null;
    if (row !== null) [mark.style.left, mark.style.top] = centre(row).map((at) => `${at}px`);
  }

  /** The topmost dot under the pointer, or else the nearest one close by. */
  function dotAt({ clientX, clientY }) {
    const box = canvas.getBoundingClientRect();
    let [found, least] = [null, 12];
    for (const row of drawn) {
      const [left, top] = centre(row);
      const apart = Math.max(
        Math.hypot(box.left + left - clientX, box.top + top - clientY),
        radius,
      );
      if (apart <= least) [found, least] = [row, apart];
    }
    return found;
  }

  /** The nearest dot that lies more in this direction from the ringed one than in any other. */
  function dotTowards([right, down]) {
    const [left, top] = centre(pointed);
    let [found, least] = [pointed, Infinity];
    for (const row of drawn) {
      const [across, below] = [x(support[row]) - left, y(confidence[row]) - top];
      const [ahead, aside] = [across * right + below * down, across * down + below * right];
      const apart = Math.hypot(across, below);
      if (ahead > 0 && ahead >= Math.abs(aside) && apart < least) [found, least] = [row, apart];
    }
    return found;
  }

  function point(row) {
    pointed = row;
    tip.hidden = row === null;
    ring(rings.pointed, row);
    if (row === null) return;
    const figures = ["support", "confidence", "lift"].map((name) => {
      const note = qualifier(table, name, row);
      return `${name} ${written(name, table.figures[name][row])}${note && ` (${note})`}`;
    });
    const [left, right] = Object.values(table.sides).map((column) => chips(column[row]));
    tip.replaceChildren(...left, " \u2192 ", ...right, element("p", "", figures.join(", ")));
    const [across, down] = centre(row);
    tip.style.left = across < width / 2 ? `${across + 12}px` : "";
    tip.style.right = across < width / 2 ? "" : `${width - across + 12}px`;
    tip.style.top = `${down + 12}px`;
  }

  canvas.addEventListener("pointermove", (event) => point(dotAt(event)));
  for (const name of ["pointerleave", "blur"]) canvas.addEventListener(name, () => point(null));
  canvas.addEventListener("click", (event) => {
    // A click's place is rounded to a pixel, so the rule that the tip names comes first.
    const row = pointed ?? dotAt(event);
    if (row !== null) choose(row);
  });
  canvas.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
    if (event.key in moves && drawn.length) {
      point(pointed === null ? drawn.at(-1) : dotTowards(moves[event.key]));
    } else if (event.key === "Enter" && pointed !== null) choose(pointed);
    else if (event.key === "Escape") point(null);
    else return;
    event.preventDefault();
  });
  addEventListener("resize", draw);
  for (const query of ["(prefers-color-scheme: dark)", "print"]) {
    matchMedia(query).addEventListener("change", draw);
  }
  return (kept, chosen) => {
    [shown, marked] = [kept.filter(placed), chosen];
    point(null);
    draw();
  };
}
