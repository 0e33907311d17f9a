// A value is one byte between its gene's least and greatest. The later genes of a large study have only boxes.
const [LEVELS, MISSING] = [254, 255];
const COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
let unpacked;

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function tag(name, ...children) {
  const element = document.createElement(name);
  element.append(...children);
  return element;
}

function classesOf(row) {
  const { classes, samples } = data.values;
  const withPoints = unpacked.points.length / samples.length;
  let first = 0;
  return classes.map(({ name, size }, number) => {
    const start = row * samples.length + first;
    const codes = row < withPoints ? [...unpacked.points.subarray(start, start + size)] : [];
    const points = codes.map((code, i) => [code, samples[first + i]]).filter(([code]) => code !== MISSING);
    const sorted = points.map(([code]) => code).sort((a, b) => a - b);
    const quartile = (k) => {
      const place = ((sorted.length - 1) * k) / 4;
      return (sorted[Math.floor(place)] + sorted[Math.ceil(place)]) / 2;
    };
    const stored = ((row - withPoints) * classes.length + number) * 5;
    const box = row < withPoints ? [0, 1, 2, 3, 4].map(quartile) : [...unpacked.boxes.subarray(stored, stored + 5)];
    first += size;
    return { name, size, points, box: box[0] <= LEVELS ? box : null, color: COLORS[number % COLORS.length] };
  });
}

const across = (code) => `${6 + (88 * code) / LEVELS}%`;

function strip({ name, size, points, box, color }, valueOf) {
  const drawing = shape("svg", { height: 56, role: "img", "aria-label": `The values in ${name}` });
  if (box) {
    const width = `${(88 * (box[3] - box[1])) / LEVELS}%`;
    drawing.append(
      shape("line", { x1: across(box[0]), x2: across(box[4]), y1: 28, y2: 28, stroke: color }),
      shape("rect", { x: across(box[1]), width, y: 6, height: 44, fill: color, "fill-opacity": 0.15, stroke: color }),
      shape("line", { x1: across(box[2]), x2: across(box[2]), y1: 4, y2: 52, stroke: color, "stroke-width": 3 }),
    );
  }
  points.forEach(([code, sample], i) => {
    const place = { cx: across(code), cy: 10 + 36 * ((0.5 + i * 0.618) % 1), r: size > 100 ? 2 : 3.5 };
    drawing.append(shape("circle", { ...place, fill: color, opacity: 0.7 }, shape("title", {}, sample)));
  });
  const median = box ? `median ${valueOf(box[2]).toFixed(1)}` : "no values";
  return [tag("p", tag("strong", name), ` ${size} samples, ${median}`), drawing];
}

function axis(valueOf) {
  const ticks = [0, 1, 2, 3, 4].flatMap((k) => {
    const x = across((k * LEVELS) / 4);
    return [
      shape("line", { x1: x, x2: x, y1: 0, y2: 6, stroke: "#4d5868" }),
      shape("text", { x, y: 22 }, valueOf((k * LEVELS) / 4).toFixed(2)),
    ];
  });
  const line = shape("line", { x1: across(0), x2: across(LEVELS), y1: 0.5, y2: 0.5, stroke: "#4d5868" });
  return shape("svg", { height: 48 }, line, ...ticks, shape("text", { x: "50%", y: 42 }, data.values.axis));
}

function showGene(row) {
  unpacked ??= {
    ranges: unpack(data.values.ranges, Float32Array),
    points: unpack(data.values.points, Uint8Array),
    boxes: unpack(data.values.boxes, Uint8Array),
  };
  const [low, high] = unpacked.ranges.subarray(2 * row, 2 * row + 2);
  const valueOf = (code) => low + ((high - low) * code) / LEVELS;
  const cell = (name) => format(cellsOf(name)?.[row]);
  byId("gene-name").textContent = cell("symbol") ? `${cell("symbol")} (${cell("gene")})` : cell("gene");
  const interval = `95% interval ${cell("ci_low")} to ${cell("ci_high")}`;
  const size = cell("log2fc") && `log2 fold change ${cell("log2fc")}, ${interval}. `;
  byId("gene-facts").textContent = `${size}Highest step passed: ${cell("evidence") || "none"}.`;
  const strips = classesOf(row).flatMap((group) => strip(group, valueOf));
  byId("gene-plot").replaceChildren(...(isEmpty(low) ? ["It has no values."] : [...strips, axis(valueOf)]));
  byId("gene").showModal();
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button.gene")) showGene(Number(target.dataset.row));
});
