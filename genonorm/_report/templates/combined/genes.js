const PAGE_ROWS = 20;
const NUMBERS = ["cohorts", "effect", "ci_low", "ci_high", "i2", "qvalue", "qvalue_factors"];
const data = JSON.parse(byId("gene-data").textContent);
const unpackAll = (texts, Type) => Object.entries(texts).map(([name, text]) => [name, unpack(text, Type)]);
const numbers = Object.fromEntries([...unpackAll(data.numbers, Float32Array), ...unpackAll(data.qvalues, Float64Array)]);
const holds = unpack(data.holds, Uint8Array);
const everyRow = data.symbols.map((_, row) => row);
const isListed = (row) => row < data.listed;
const evidence = (row) => (holds[row] ? "beyond_factors" : isListed(row) ? "replicates" : "");
const parts = {
  "The list": everyRow.filter(isListed),
  "Listed and beyond factors": everyRow.filter((row) => isListed(row) && holds[row]),
  "Only beyond factors": everyRow.filter((row) => !isListed(row) && holds[row]),
  "All genes": everyRow,
};
let matches = [];
let start = 0;
let missing = "";

// One word finds any part of a symbol or a name, with the symbol itself first. Several are a list of symbols.
function found(text) {
  const words = [...new Set(text.toUpperCase().split(/[\s,;]+/).filter(Boolean))];
  const symbols = data.symbols.map((symbol) => symbol.toUpperCase());
  const wanted = new Set(words);
  const exact = everyRow.filter((row) => wanted.has(symbols[row]));
  if (words.length > 1 && exact.length) {
    const absent = words.filter((word) => !exact.some((row) => symbols[row] === word));
    missing = absent.length ? `. Not in two cohorts: ${absent.join(", ")}` : "";
    return exact;
  }
  const within = (row) => `${symbols[row]} ${data.names[row].toUpperCase()}`.includes(text.toUpperCase());
  return [...new Set([...exact, ...everyRow.filter(within)])];
}

function cell(name, kind, content) {
  return Object.assign(tag(name, content), { className: kind });
}

function line(row) {
  const button = cell("button", "gene", data.symbols[row]);
  button.dataset.place = row;
  const status = isListed(row) ? evidence(row) : `not listed${holds[row] ? ": only beyond_factors" : ""}`;
  const texts = [cell("td", "text", button), cell("td", "text name", data.names[row]), cell("td", "text", status)];
  const values = NUMBERS.map((name) => cell("td", name, format(numbers[name][row])));
  return Object.assign(tag("tr", ...texts, ...values), { className: isListed(row) ? "listed" : "" });
}

function turn(pages) {
  start += pages * PAGE_ROWS;
  const shown = matches.slice(start, start + PAGE_ROWS);
  const range = `${thousands(start + 1)} to ${thousands(start + shown.length)} of ${thousands(matches.length)}`;
  byId("table").tBodies[0].replaceChildren(...shown.map(line));
  byId("count").textContent = shown.length ? range + missing : "No gene. Only those in two cohorts are here.";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_ROWS >= matches.length;
}

function filter() {
  const text = byId("search").value.trim();
  [start, missing] = [0, ""];
  matches = text ? found(text) : parts[byId("part").value];
  turn(0);
}

const headings = [["text", "symbol"], ["text name", "name"], ["text", "evidence"], ...NUMBERS.map((name) => [name, name])];
byId("table").tHead.rows[0].append(...headings.map(([kind, text]) => cell("th", kind, text)));
for (const [value, rows] of Object.entries(parts)) {
  byId("part").append(Object.assign(tag("option", `${value} (${thousands(rows.length)})`), { value }));
}
byId("part").value = data.listed ? "The list" : "All genes";
for (const id of ["search", "part"]) byId(id).addEventListener("input", filter);
byId("search").addEventListener("paste", (event) => {
  pasteAsList(event);
  filter();
});
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
filter();
