// The page's data: how its figures are written, and which rows a filter keeps.
// A row is its number in a table's columns. Labels only ever become text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const folded = (text) => text.normalize("NFKC").toLowerCase();
const searched = data.items.map((item, at) => [data.labels[at], item].map(folded));
const isRatio = (name) => name === "lift" || name === "risk_ratio";
const whole = (number) => number.toLocaleString("en");

/** A figure's digits, in the units shown. Bounds pass a `round` that goes outwards. */
function digits(name, value, round = Math.round) {
  const number = isRatio(name) ? value : value * 100;
  const small = !isRatio(name) && number > 0 && number < 1;
  const decimals = small ? Math.min(1 - Math.floor(Math.log10(number)), 8) : 1 + isRatio(name);
  const scaled = Math.round(number * 10 ** decimals * 1e6) / 1e6;
  return (round(scaled) / 10 ** decimals).toFixed(decimals);
}

function written(name, value, round) {
  return value === null ? "unknown" : digits(name, value, round) + (isRatio(name) ? "" : "%");
}

/** What stands under a figure: its interval, the word "altered", or nothing. */
function qualifier({ figures }, name, row) {
  if (figures.altered?.[row]) return "altered";
  const [low, high] = [figures[`${name}_low`]?.[row], figures[`${name}_high`]?.[row]];
  if (low == null) return "";
  if (high == null) return `${digits(name, low, Math.floor)} or more`;
  return `${digits(name, low, Math.floor)} to ${written(name, high, Math.ceil)}`;
}

function element(name, className, ...content) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...content);
  return made;
}

/** The commas are text, so that items stay apart in whatever a reader selects and copies. */
function chips(set) {
  return data.sets[set]
    .flatMap((item) => [", ", element("span", "item", data.labels[item])])
    .slice(1);
}

let ranks;
/** Each set's place in alphabetical order, with numbers by their size. */
function setRanks() {
  if (!ranks) {
    const { compare } = new Intl.Collator("en", { numeric: true });
    const places = [];
    [...data.labels.keys()]
      .sort((a, b) => compare(data.labels[a], data.labels[b]))
      .forEach((item, place) => (places[item] = String(place).padStart(7, "0")));
    const texts = data.sets.map((set) => set.map((item) => places[item]).join());
    const order = [...texts.keys()].sort((a, b) => (texts[a] > texts[b]) - (texts[a] < texts[b]));
    ranks = new Int32Array(order.length);
    order.forEach((set, place) => (ranks[set] = place));
  }
  return ranks;
}

/** A word matches from the start of one in an item, and in quotes to the end of one too. */
function pattern(term) {
  const text = term.replace(/^"(.+)"$/, "$1");
  const unspaced = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u.test(text);
  const letter = "[\\p{L}\\p{N}]";
  const edge = (end) => !unspaced && new RegExp(end, "u").test(text);
  const before = edge(`^${letter}`) ? `(?<!${letter})` : "";
  const after = text !== term && edge(`${letter}$`) ? `(?!${letter})` : "";
  return before + text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&") + after;
}

/** For each item, whether it has these words in this order. */
function itemsWith(words) {
  const tests = words.map((word) => new RegExp(pattern(word), "gu"));
  const hasAll = (text) => {
    let from = 0;
    return tests.every((test) => {
      test.lastIndex = from;
      return test.test(text) && (from = test.lastIndex);
    });
  };
  return searched.map((spellings) => spellings.some(hasAll));
}

/** What a search asks for. Words in a row name one item where they can, as "whole milk" does. */
function termsOf(text) {
  const tokens = folded(text).match(/-?"[^"]+"|[,\u2192]|(?:[^\s,\u2192]|,(?=\d))+/g) ?? [];
  const found = (words) => itemsWith(words).includes(true);
  const terms = [];
  let open = null;
  for (const token of tokens) {
    const without = /^-./.test(token);
    const answer = /^(yes|no|true|false)$/.test(token) && open?.words.length === 1;
    if (/^(,|\u2192|->|-)$/.test(token)) open = null;
    else if (open && !without && found([...open.words, token])) open.words.push(token);
    // The page may have no such item, and "yes" is then not that of another column.
    else if (answer && found([`${open.words[0]}=`])) open.words.push(token);
    else if (token === "and" && open) open = null;
    else terms.push((open = { without, words: [token.slice(Number(without))] }));
  }
  return terms;
}

/** The number in a box, with a decimal point or comma; NaN if it holds none. */
const numberIn = (field) => Number(field.value.replace(",", ".").replace(/(?<=\d)\s*%\s*$/, ""));

const isSet = (field) => (field.type === "checkbox" ? field.checked : field.value.trim() !== "");

/** The tests that a row of `table` must pass for what is in one field. */
function testsOf(field, { sides, figures }) {
  const { name, type, value, inputMode } = field;
  if (type === "checkbox")
    return [(row) => figures[name][row] !== Number("without" in field.dataset)];
  if (inputMode === "decimal") {
    const least = numberIn(field);
    if (name in sides) return [(row) => data.sets[sides[name][row]].length >= least];
    // As shown, so that a filter of 100 keeps what reads 100.0%.
    return [
      (row) => figures[name][row] !== null && Number(digits(name, figures[name][row])) >= least,
    ];
  }
  const columns = name.split(" ").map((side) => sides[side]);
  return termsOf(value).map(({ without, words }) => {
    const items = itemsWith(words);
    const sets = data.sets.map((set) => set.some((item) => items[item]));
    return (row) => columns.some((column) => sets[column[row]]) !== without;
  });
}
