const data = JSON.parse(byId("gene-data").textContent);
const places = unpack(data.places, Uint32Array);
const unpackedComparisons = [];

// A column has `cells` to show, and `ranks` where its order is not that of its text.
function comparison(number = Number(byId("comparison").value)) {
  if (unpackedComparisons[number]) return unpackedComparisons[number];
  const packed = data.comparisons[number];
  const [passed, status] = [packed.passed, packed.status].map((text) => unpack(text, Uint8Array));
  const lastStep = Array.from(passed, (bits) => 31 - Math.clz32(bits));
  const columns = [
    ...["gene", "symbol", "name"].filter((name) => name in data.texts).map((name) => ({ name, cells: data.texts[name] })),
    { name: "status", cells: Array.from(status, (code) => data.statuses[code]), ranks: status },
    {
      name: "evidence",
      cells: lastStep.map((step) => packed.steps[step]?.name),
      ranks: lastStep.map((step) => (step < 0 ? null : -step)),
    },
    ...packed.numbers.map(({ name, wide, cells }) => ({
      name,
      isNumber: true,
      cells: unpack(cells, wide ? Float64Array : Float32Array),
    })),
  ];
  const cell = (name, row) => columns.find((column) => column.name === name)?.cells[row];
  const order = [...unpack(packed.order, Uint32Array)];
  return (unpackedComparisons[number] = { ...packed, passed, status, columns, cell, order });
}

function showComparison() {
  for (const part of document.querySelectorAll("[data-comparison]")) {
    part.hidden = part.dataset.comparison !== byId("comparison").value;
  }
}

byId("comparison").addEventListener("change", showComparison);
document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-show]")) return;
  byId("comparison").value = target.dataset.show;
  byId("comparison").dispatchEvent(new Event("change"));
  byId("comparison").focus();
  scrollTo(0, 0);
});
