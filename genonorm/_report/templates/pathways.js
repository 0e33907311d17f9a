function ranking(ranks, { genes, ends }) {
  const across = (rank) => `${along([1, genes], 1, 99)(rank)}%`;
  const marks = Array.from(ranks, (rank) => shape("line", { x1: across(rank), x2: across(rank), y1: 2, y2: 38, stroke: INK, opacity: 0.6 }));
  const frame = shape("rect", { width: "100%", height: 40, fill: "#f4f6f8" });
  const drawing = shape("svg", { height: 40, role: "img", "aria-label": "The set's genes in the ranking" }, frame, ...marks);
  return [drawing, Object.assign(tag("p", ...ends.map((end) => tag("span", end))), { className: "aside ends" })];
}

// As classesOf gives a gene's values.
function scoredClasses(scores) {
  const range = [Math.min(...scores), Math.max(...scores)];
  let next = 0;
  return data.values.classes.map((group) => {
    const first = (next += group.size) - group.size;
    const points = Array.from(scores.subarray(first, next), (y, i) => ({ y, sample: first + i }));
    const sorted = points.map(({ y }) => y).sort((a, b) => a - b);
    const box = [0, 1, 2, 3, 4].map((k) => quantile(sorted, k / 4));
    return { ...group, points, box, range, axis: "mean of its standardised genes" };
  });
}

function geneButton([symbol, place]) {
  const button = Object.assign(tag("button", symbol), { type: "button", className: "gene" });
  button.dataset.place = place;
  return button;
}

const pathwayDialog = Object.assign(tag("dialog"), { id: "pathway" });
document.body.append(pathwayDialog);

function showPathway(all, set) {
  const folded = tag("details", tag("summary", `Folded under it: ${set.folded.length}`), tag("ul", ...set.folded.map((name) => tag("li", name))));
  pathwayDialog.setAttribute("aria-label", set.name);
  pathwayDialog.replaceChildren(
    Object.assign(tag("form", tag("button", "Close")), { method: "dialog" }),
    tag("h2", set.name),
    tag("p", set.facts),
    tag("h3", `Its genes among all ${thousands(all.genes)}`),
    ...ranking(unpack(set.ranks, Uint32Array), all),
    tag("p", "Led by ", ...set.leading.flatMap((gene, i) => [i ? ", " : "", geneButton(gene)])),
    tag("h3", "Each sample's score"),
    ...plotOf(scoredClasses(unpack(set.scores, Float32Array))),
    set.folded.length ? folded : "",
  );
  pathwayDialog.showModal();
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-set]")) return;
  const all = JSON.parse(byId(target.dataset.sets).textContent);
  showPathway(all, all.sets[target.dataset.set]);
});
