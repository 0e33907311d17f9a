"use strict";
// Only one page of rows is ever in the document, which keeps 50,000 genes quick.
const PAGE_ROWS = 20;
const { columns, listed } = JSON.parse(document.getElementById("gene-data").textContent);
const [search, count, previous, next] = ["search", "count", "previous", "next"].map((id) =>
  document.getElementById(id),
);
const headings = [...document.querySelectorAll("#genes th")];
const isText = columns.map((cells) => cells.some((cell) => typeof cell === "string"));
const textColumns = columns.filter((_, column) => isText[column]);
const bestFirst = [...columns[0].keys()];
const searchable = bestFirst.map((row) => textColumns.map((cells) => cells[row] ?? "").join("\n").toLowerCase());

let sorted = bestFirst;
let matches = bestFirst;
let start = 0;

function format(cell) {
  if (typeof cell !== "number") return cell ?? "";
  if (cell === 0) return "0";
  return Math.abs(cell) < 0.001 ? cell.toExponential(2) : cell.toPrecision(3);
}

function show() {
  const rows = matches.slice(start, start + PAGE_ROWS).map((row) => {
    const line = document.createElement("tr");
    line.classList.toggle("listed", row < listed);
    columns.forEach((cells, column) => {
      const cell = line.insertCell();
      cell.textContent = format(cells[row]);
      cell.classList.toggle("text", isText[column]);
    });
    return line;
  });
  document.querySelector("#genes tbody").replaceChildren(...rows);
  const [first, last, total] = [start + 1, start + rows.length, matches.length].map((n) => n.toLocaleString("en"));
  count.textContent = rows.length ? `${first} to ${last} of ${total}` : "No gene matches";
  previous.disabled = start === 0;
  next.disabled = start + PAGE_ROWS >= matches.length;
}

function filter() {
  const wanted = search.value.trim().toLowerCase();
  matches = sorted.filter((row) => searchable[row].includes(wanted));
  start = 0;
  show();
}

// Padding puts IL2 before IL10, and is much quicker than a collator.
function sortKey(cell) {
  return typeof cell === "string" ? cell.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(16, "0")) : cell;
}

function sortBy(column) {
  const sign = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const cells = columns[column].map(sortKey);
  sorted = [...bestFirst].sort((a, b) => {
    // Empty cells come last in both directions.
    if (cells[a] === null || cells[b] === null) return (cells[a] === null) - (cells[b] === null);
    return sign * ((cells[a] > cells[b]) - (cells[a] < cells[b]));
  });
  filter();
}

function turn(pages) {
  start += pages * PAGE_ROWS;
  show();
}

headings.forEach((heading, column) => {
  heading.classList.toggle("text", isText[column]);
  heading.addEventListener("click", () => sortBy(column));
});
search.addEventListener("input", filter);
previous.addEventListener("click", () => turn(-1));
next.addEventListener("click", () => turn(1));
filter();
