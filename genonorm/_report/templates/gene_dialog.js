function geneFacts({ cell, effect, effectName }, row) {
  const [size, low, high, q] = [effect, "ci_low", "ci_high", "qvalue"].map((name) => format(cell(name, row)));
  const interval = low && ` (95% interval ${low} to ${high})`;
  const evidence = cell("evidence", row);
  const parts = [cell("status", row), size && `${effectName} ${size}${interval}`, q && `q-value ${q}`];
  return `${[...parts, evidence && `evidence: ${evidence}`].filter(Boolean).join("; ")}.`;
}

function showGene(row) {
  const { gene, symbol, name } = data.texts;
  const several = data.comparisons.length > 1;
  const shown = comparison();
  const title = several ? `${byId("comparison").selectedOptions[0].text}: ` : `This ${data.noun} is `;
  byId("gene-name").textContent = symbol?.[row] && symbol[row] !== gene[row] ? `${symbol[row]} (${gene[row]})` : gene[row];
  byId("gene-facts").replaceChildren(tag("p", name?.[row] ?? ""), tag("p", title + geneFacts(shown, row)));
  byId("gene-plot").replaceChildren(...genePlot(row));
  byId("gene").showModal();
}

document.addEventListener("click", ({ target }) => {
  const row = target.matches("button.gene") ? places.indexOf(Number(target.dataset.place)) : -1;
  if (row >= 0) showGene(row);
});
