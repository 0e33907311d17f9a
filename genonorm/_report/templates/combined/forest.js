const Z95 = 1.959964;
const cohorts = data.cohorts.map(({ name, effect, se, listedWithout }) => ({
  name,
  effect: unpack(effect, Float32Array),
  se: unpack(se, Float32Array),
  listedWithout: unpack(listedWithout, Uint8Array),
}));

// A table, so that names wrap and stay legible on a phone. Only its middle column is drawn.
function forest(row) {
  const each = cohorts.map(({ name, effect: { [row]: effect }, se: { [row]: se } }) => (
    { name, effect, se, low: effect - Z95 * se, high: effect + Z95 * se }
  ));
  const pooled = { name: "Pooled", effect: numbers.effect[row], low: numbers.ci_low[row], high: numbers.ci_high[row] };
  const ends = [...each, pooled].flatMap(({ low, high }) => [low, high]).filter(Number.isFinite);
  const [least, most] = [Math.min(0, ...ends), Math.max(0, ...ends)];
  const x = (value) => `${4 + (92 * (value - least)) / (most - least || 1)}%`;
  const smallest = Math.min(...each.map(({ se }) => se).filter(Number.isFinite));

  function estimate({ name, effect, se, low, high }, kind = "") {
    const color = kind ? "#d55e00" : "#0072b2";
    const picture = shape("svg", { "aria-hidden": true }, shape("line", { x1: x(0), x2: x(0), y1: 0, y2: "100%", stroke: "#aab3bf" }));
    let words = ["no estimate"];
    if (Number.isFinite(effect)) {
      picture.append(
        shape("line", { x1: x(low), x2: x(high), y1: "50%", y2: "50%", stroke: color, "stroke-width": kind ? 4 : 2 }),
        shape("circle", { cx: x(effect), cy: "50%", r: kind ? 7 : Math.max(2.5, (6 * smallest) / se), fill: color }),
      );
      words = [`${effect.toFixed(2)} `, tag("span", `(${low.toFixed(2)} to ${high.toFixed(2)})`)];
    }
    return Object.assign(tag("tr", tag("td", name), tag("td", picture), tag("td", ...words)), { className: kind });
  }

  const step = [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50].find((size) => 3 * size >= most - least) ?? 100;
  const ticks = [-3, -2, -1, 0, 1, 2, 3]
    .map((count) => Number((count * step).toFixed(2)))
    .filter((value) => value >= least && value <= most)
    .map((value) => shape("text", { x: x(value), y: 16 }, String(value)));
  const axis = tag("tr", tag("td"), tag("td", shape("svg", { "aria-hidden": true }, ...ticks)), tag("td"));
  return cell("table", "forest", tag("tbody", ...each.map((one) => estimate(one)), estimate(pooled, "pooled"), axis));
}

function geneFacts(row) {
  const [q, beyond] = ["qvalue", "qvalue_factors"].map((name) => format(numbers[name][row]));
  const status = isListed(row) ? "It replicates" : "It is not listed, as it does not replicate";
  const texts = [`${status} (q-value ${q}).`];
  if (beyond) texts.push(`It ${holds[row] ? "holds" : "does not hold"} beyond the hidden factors (q-value ${beyond}).`);
  if (!isEmpty(numbers.i2[row])) texts.push(`I\u00b2 is ${Math.round(100 * numbers.i2[row])}%.`);
  if (cohorts[0].listedWithout.length) {
    const names = cohorts.filter(({ listedWithout }) => Boolean(listedWithout[row]) !== isListed(row)).map(({ name }) => name);
    if (names.length) texts.push(`It would ${isListed(row) ? "not " : ""}be listed without ${names.join(" or ")}.`);
    else if (isListed(row)) texts.push("It stays listed without any one cohort.");
  }
  return texts.join(" ");
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("button.gene")) return;
  const row = Number(target.dataset.place);
  const caption = `${data.effectName}, with its 95% interval. Right of 0 is ${data.directions[1]}, and left of it ${data.directions[0]}.`;
  byId("gene-name").textContent = data.symbols[row];
  byId("gene-facts").replaceChildren(tag("p", data.names[row]), tag("p", geneFacts(row)));
  byId("gene-plot").replaceChildren(forest(row), cell("p", "aside", caption));
  byId("gene").showModal();
});
