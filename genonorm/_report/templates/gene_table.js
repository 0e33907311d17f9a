// Only one page of rows is ever in the document, which keeps 60,000 genes quick.
const PAGE_ROWS = 20;
const MAIN_COLUMNS = ["gene", "symbol", "status", "evidence", "log2fc", "log2hr", "qvalue"];
const [search, step, size, every] = ["search", "step", "size", "every"].map(byId);
const namesOf = data.texts.gene.map((gene, row) =>
  [gene, ...(data.texts.symbol?.[row] ?? "").split("///")].map((name) => name.trim().toLowerCase()),
);

let order = null; // the name of the column sorted by, and 1 or -1
let [sorted, matches, absent, start] = [[], [], [], 0];

function classOf({ name, isNumber }) {
  return `${name === "status" ? "status " : ""}${isNumber ? "" : "text"} ${MAIN_COLUMNS.includes(name) ? "" : "extra"}`;
}

function tableRow(row) {
  const { columns, status } = comparison();
  const cells = columns.map((column) => Object.assign(tag("td", format(column.cells[row])), { className: classOf(column) }));
  const button = Object.assign(tag("button", data.texts.gene[row]), { type: "button", className: "gene" });
  button.dataset.place = places[row];
  cells[0].replaceChildren(button);
  return Object.assign(tag("tr", ...cells), { className: status[row] ? "" : "listed" });
}

function show() {
  const rows = matches.slice(start, start + PAGE_ROWS).map(tableRow);
  byId("table").tBodies[0].replaceChildren(...rows);
  byId("table").classList.toggle("every", every.checked);
  const [first, last, total] = [start + 1, start + rows.length, matches.length].map(thousands);
  const none = search.value.trim() ? "Nothing in this study has that name" : "None";
  const unknown = absent.length ? `. Not in this study: ${absent.slice(0, 20).join(", ")}` : "";
  const more = absent.length > 20 ? ` and ${absent.length - 20} more` : "";
  byId("count").textContent = (rows.length ? `${first} to ${last} of ${total}` : none) + unknown + more;
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_ROWS >= matches.length;
  const controls = Object.fromEntries([byId("comparison"), search, step, size].map(({ id, value }) => [id, value]));
  history.replaceState({ controls, every: every.checked, order, start }, "");
}

// One name finds the exact matches, then those that start with it or hold it. A list finds exact matches only.
function found(typed) {
  const wanted = typed.toLowerCase();
  const tiers = [(name) => name === wanted, (name) => name.startsWith(wanted), (name) => name.includes(wanted)];
  const holding = sorted.filter((row) => namesOf[row].some(tiers[2]));
  if (holding.length) return [...new Set(tiers.flatMap((fits) => holding.filter((row) => namesOf[row].some(fits))))];
  const terms = typed.split(/[\s,;"]+|\/\/\//).filter(Boolean);
  const list = new Set(terms.map((term) => term.toLowerCase()));
  const rows = sorted.filter((row) => namesOf[row].some((name) => list.has(name)));
  const present = new Set(rows.flatMap((row) => namesOf[row]));
  if (terms.length > 1) absent = [...new Set(terms.filter((term) => !present.has(term.toLowerCase())))];
  return rows;
}

// A search obeys no filter, or a gene that is not listed would look absent.
function filter(first = 0) {
  const { steps, passed, cell, effect, list } = comparison();
  const [typed, least] = [search.value.trim(), Number(size.value)];
  const bit = steps.findIndex(({ name }) => name === (step.value === "listed" ? list : step.value));
  const isShown = (row) => (bit < 0 || (passed[row] >> bit) & 1) && (!least || Math.abs(cell(effect, row)) >= least);
  step.disabled = size.disabled = Boolean(typed);
  absent = [];
  matches = typed ? found(typed) : sorted.filter(isShown);
  start = first;
  show();
}

// Padding puts IL2 before IL10, and is much quicker than a collator.
function sortKey(cell) {
  return typeof cell === "string" ? cell.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(16, "0")) : cell;
}

function sort() {
  const { columns, order: bestFirst } = comparison();
  const column = columns.find(({ name }) => name === order?.[0]);
  [...byId("table").tHead.rows[0].cells].forEach((heading, number) => {
    heading.ariaSort = columns[number] === column ? (order[1] > 0 ? "ascending" : "descending") : null;
  });
  sorted = [...bestFirst];
  if (!column) return;
  const cells = column.ranks ?? Array.from(column.cells, sortKey);
  sorted.sort((a, b) => {
    // Empty cells come last in both directions.
    if (isEmpty(cells[a]) || isEmpty(cells[b])) return isEmpty(cells[a]) - isEmpty(cells[b]);
    return order[1] * ((cells[a] > cells[b]) - (cells[a] < cells[b]));
  });
}

function heading(column) {
  const button = Object.assign(tag("button", column.name), { type: "button" });
  const cell = Object.assign(tag("th", button), { scope: "col", className: classOf(column) });
  cell.addEventListener("click", () => {
    order = [column.name, cell.ariaSort === "ascending" ? -1 : 1];
    sort();
    filter();
  });
  return cell;
}

function layOut() {
  const { columns, steps, list } = comparison();
  const option = (value, text, count) => Object.assign(tag("option", `${text} (${thousands(count)})`), { value });
  const listed = steps.find(({ name }) => name === list).count;
  step.replaceChildren(
    option("listed", "The list", listed),
    option("all", `All ${data.noun}s`, places.length),
    ...steps.filter(({ name }) => name !== list).map(({ name, count }) => option(name, `Passing ${name}`, count)),
  );
  step.value = listed ? "listed" : "all";
  byId("table").tHead.rows[0].replaceChildren(...columns.map(heading));
  sort();
}

// Text stays in its cell, and a spreadsheet shows it rather than runs it.
function inert(cell) {
  if (isEmpty(cell)) return "";
  if (typeof cell === "number") return String(Number(cell.toPrecision(6)));
  let text = cell.replace(/[\x00-\x1f\x7f]/g, " ");
  if (/^\s*[=+\-@]/.test(text) && !/^[+-]?\d+(\.\d+)?$/.test(text)) text = `'${text}`;
  return /["',;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save() {
  const { columns, name } = comparison();
  const lines = [columns.map(({ name }) => name), ...matches.map((row) => columns.map(({ cells }) => cells[row]))];
  const file = new Blob(lines.map((cells) => `${cells.map(inert).join("\t")}\n`), { type: "text/tab-separated-values" });
  const chosen = search.value.trim() || `${step.value}${Number(size.value) ? ` at least ${size.value}` : ""}`;
  const words = [name, chosen].map((text) => text.slice(0, 60).replace(/[^\p{L}\p{N}.+-]+/gu, "_"));
  Object.assign(tag("a"), { href: URL.createObjectURL(file), download: `${words.join("_")}.tsv` }).click();
}

function turn(pages) {
  start += pages * PAGE_ROWS;
  show();
}

// Browsers refill a form after Back without telling the page, so it keeps its own state instead.
function restore(state) {
  byId("comparison").value = state?.controls.comparison ?? "0";
  order = state?.order;
  showComparison();
  layOut();
  for (const [id, value] of Object.entries(state?.controls ?? {})) byId(id).value = value;
  every.checked = state?.every;
  filter(state?.start);
}

for (const control of [search, step, size, every]) control.addEventListener("input", () => filter());
search.addEventListener("paste", (event) => {
  pasteAsList(event);
  filter();
});
byId("comparison").addEventListener("change", () => {
  layOut();
  filter();
});
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
byId("save").addEventListener("click", save);
addEventListener("pageshow", () => restore(history.state));
restore(history.state);
