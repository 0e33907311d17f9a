// Only one page of rows is ever in the document, which keeps 60,000 genes quick.
const PAGE_ROWS = 20;
const [search, step, size, every] = ["search", "step", "size", "every"].map(byId);
const headings = [...document.querySelectorAll("#table th")];
const passed = Object.fromEntries(Object.entries(data.passed).map(([name, text]) => [name, unpack(text, Uint8Array)]));
const bestFirst = [...columns[0].cells.keys()];
const namesOf = bestFirst.map((row) =>
  [cellsOf("gene")[row], ...(cellsOf("symbol")?.[row] ?? "").split("///")].map((name) => name.trim().toLowerCase()),
);

let order = null; // the column sorted by, and 1 or -1
let sorted = bestFirst;
let matches = bestFirst;
let absent = [];
let start = 0;

function line(row) {
  const cells = columns.map(({ cells, isText }, number) => {
    const cell = tag("td", format(cells[row]));
    cell.className = headings[number].className;
    if (isText && number === 0) {
      const button = Object.assign(tag("button", cells[row]), { type: "button", className: "gene" });
      button.dataset.row = row;
      cell.replaceChildren(button);
    }
    return cell;
  });
  return Object.assign(tag("tr", ...cells), { className: cellsOf("evidence")?.[row] ? "listed" : "" });
}

function show() {
  const rows = matches.slice(start, start + PAGE_ROWS).map(line);
  byId("table").tBodies[0].replaceChildren(...rows);
  byId("table").classList.toggle("every", every.checked);
  const [first, last, total] = [start + 1, start + rows.length, matches.length].map((n) => n.toLocaleString("en"));
  const unknown = absent.length ? `. Not in this study: ${absent.slice(0, 20).join(", ")}` : "";
  const more = absent.length > 20 ? ` and ${absent.length - 20} more` : "";
  byId("count").textContent = (rows.length ? `${first} to ${last} of ${total}` : "No gene matches") + unknown + more;
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_ROWS >= matches.length;
  history.replaceState({ search: search.value, step: step.value, size: size.value, every: every.checked, order, start }, "");
}

// One name finds the exact matches, then those that start with it or hold it. A list finds exact matches only.
function found(typed) {
  absent = [];
  if (!typed) return sorted;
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

function filter(first = 0) {
  const [least, sizes] = [Number(size.value), cellsOf("log2fc")];
  matches = found(search.value.trim()).filter(
    (row) => (!step.value || passed[step.value][row]) && (!least || Math.abs(sizes[row]) >= least),
  );
  start = first;
  show();
}

// Padding puts IL2 before IL10, and is much quicker than a collator.
function sortKey(cell) {
  return typeof cell === "string" ? cell.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(16, "0")) : cell;
}

function sortBy(column, sign) {
  order = [column, sign];
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const cells = Array.from(columns[column].cells, sortKey);
  sorted = [...bestFirst].sort((a, b) => {
    // Empty cells come last in both directions.
    if (isEmpty(cells[a]) || isEmpty(cells[b])) return isEmpty(cells[a]) - isEmpty(cells[b]);
    return sign * ((cells[a] > cells[b]) - (cells[a] < cells[b]));
  });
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
  const lines = [columns.map(({ name }) => name), ...matches.map((row) => columns.map(({ cells }) => inert(cells[row])))];
  const file = new Blob(lines.map((cells) => `${cells.join("\t")}\n`), { type: "text/tab-separated-values" });
  Object.assign(tag("a"), { href: URL.createObjectURL(file), download: "chosen_genes.tsv" }).click();
}

function turn(pages) {
  start += pages * PAGE_ROWS;
  show();
}

// Browsers refill a form after Back without telling the page, so it keeps its own state instead.
function restore(state) {
  if (state) [search.value, step.value, size.value, every.checked] = [state.search, state.step, state.size, state.every];
  if (state?.order) sortBy(...state.order);
  filter(state?.start);
}

headings.forEach((heading, column) => {
  heading.classList.toggle("text", columns[column].isText);
  heading.addEventListener("click", () => {
    sortBy(column, heading.getAttribute("aria-sort") === "ascending" ? -1 : 1);
    filter();
  });
});
for (const control of [search, step, size, every]) control.addEventListener("input", () => filter());
search.addEventListener("paste", (event) => {
  // Some browsers run the lines of a pasted column together.
  event.preventDefault();
  const text = event.clipboardData.getData("text").trim().replace(/\s*[\r\n]+\s*/g, ", ");
  search.setRangeText(text, search.selectionStart, search.selectionEnd, "end");
  filter();
});
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
byId("save").addEventListener("click", save);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
addEventListener("pageshow", () => restore(history.state));
restore(history.state);
