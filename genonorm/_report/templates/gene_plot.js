// A value is one byte between its gene's least and greatest. The later genes of a large study have only boxes.
const [LEVELS, MISSING] = [254, 255];
const [INK, BLUE, VERMILION] = ["#4d5868", "#0072b2", "#d55e00"];
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const jitter = (i) => (0.5 + i * 0.618) % 1;
let unpackedValues;

function quantile(sorted, share) {
  const place = (sorted.length - 1) * share;
  return (sorted[Math.floor(place)] + sorted[Math.ceil(place)]) / 2;
}

// Each class's points, as a value and the sample's number, and its five quantiles.
function classesOf(row) {
  const { classes, samples, ranges, points, boxes } = data.values;
  const stored = (unpackedValues ??= {
    ranges: unpack(ranges, Float32Array),
    points: unpack(points, Uint8Array),
    boxes: unpack(boxes, Uint8Array),
  });
  const [low, high] = stored.ranges.subarray(2 * row, 2 * row + 2);
  const valueOf = (code) => (code === MISSING ? NaN : low + ((high - low) * code) / LEVELS);
  const withPoints = stored.points.length / samples.length;
  let next = 0;
  return classes.map((group, number) => {
    const first = (next += group.size) - group.size;
    const start = row * samples.length + first;
    const codes = [...stored.points.subarray(start, start + group.size)];
    const points = codes.map((code, i) => ({ y: valueOf(code), sample: first + i })).filter(({ y }) => !isEmpty(y));
    const sorted = points.map(({ y }) => y).sort((a, b) => a - b);
    const at = ((row - withPoints) * classes.length + number) * 5;
    const box =
      row < withPoints ? [0, 1, 2, 3, 4].map((k) => quantile(sorted, k / 4)) : [...stored.boxes.subarray(at, at + 5)].map(valueOf);
    return { ...group, points, box, range: [low, high], axis: data.values.axis };
  });
}

function dot(cx, cy, fill, sample) {
  const r = data.values.samples.length > 200 ? 2 : 3.5;
  return shape("circle", { cx, cy, r, fill, opacity: 0.7 }, shape("title", {}, data.values.samples[sample]));
}

function roundTicks([low, high]) {
  const rough = (high - low || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((k) => k * power).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
  return values.map((value) => [value, String(Number(value.toPrecision(6)))]);
}

const along = ([low, high], from, to) => (value) => from + ((to - from) * (value - low)) / (high - low || 1);

function strips(classes) {
  const across = (value) => `${along(classes[0].range, 6, 94)(value)}%`;
  const parts = classes.flatMap(({ name, size, points, box, color }) => {
    const drawing = shape("svg", { height: 56, role: "img", "aria-label": `The values in ${name}` });
    if (!isEmpty(box[0])) {
      const width = `${parseFloat(across(box[3])) - parseFloat(across(box[1]))}%`;
      drawing.append(
        shape("line", { x1: across(box[0]), x2: across(box[4]), y1: 28, y2: 28, stroke: color }),
        shape("rect", { x: across(box[1]), width, y: 6, height: 44, fill: color, "fill-opacity": 0.15, stroke: color }),
        shape("line", { x1: across(box[2]), x2: across(box[2]), y1: 4, y2: 52, stroke: color, "stroke-width": 3 }),
      );
    }
    drawing.append(...points.map(({ y, sample }, i) => dot(across(y), 10 + 36 * jitter(i), color, sample)));
    const median = isEmpty(box[2]) ? "no values" : `median ${box[2].toFixed(1)}`;
    return [tag("p", tag("strong", name), ` ${size} samples, ${median}`), drawing];
  });
  const ticks = roundTicks(classes[0].range).flatMap(([value, text]) => [
    shape("line", { x1: across(value), x2: across(value), y1: 0, y2: 6, stroke: INK }),
    shape("text", { x: across(value), y: 22 }, text),
  ]);
  const line = shape("line", { x1: "6%", x2: "94%", y1: 0.5, y2: 0.5, stroke: INK });
  return [...parts, shape("svg", { height: 48 }, line, ...ticks, shape("text", { x: "50%", y: 42 }, classes[0].axis))];
}

// Axes, and whatever `draw` makes from the two functions that place a value.
function chart(xRange, yRange, yName, draw, xTicks = roundTicks(xRange)) {
  const [x, y] = [along(xRange, 56, 310), along(yRange, 192, 10)];
  return shape(
    "svg",
    { viewBox: "0 0 320 240", class: "chart", role: "img", "aria-label": `${yName} against ${data.values.against}` },
    shape("path", { d: "M48 4V200H318", fill: "none", stroke: INK }),
    ...xTicks.map(([value, text]) => shape("text", { x: x(value), y: 216 }, text)),
    ...roundTicks(yRange).map(([value, text]) => shape("text", { x: 43, y: y(value) + 4, "text-anchor": "end" }, text)),
    shape("text", { x: 183, y: 235 }, data.values.against),
    shape("text", { transform: "translate(11 100) rotate(-90)" }, yName),
    ...draw(x, y),
  );
}

const trace = (points, stroke) => shape("polyline", { points: points.join(" "), fill: "none", stroke, "stroke-width": 2 });

function line(classes) {
  const draw = (x, y) => [
    trace(classes.flatMap(({ box }, k) => (isEmpty(box[2]) ? [] : [[x(k), y(box[2])]])), INK),
    ...classes.flatMap(({ points, color }, k) => points.map((p, i) => dot(x(k + 0.2 * jitter(i) - 0.1), y(p.y), color, p.sample))),
  ];
  const letters = classes.reduce((sum, { name }) => sum + name.length + 1, 0);
  const ticks = classes.map(({ name }, k) => [k, name]).filter(([k]) => k % Math.ceil(letters / 42) === 0);
  return [chart([-0.3, classes.length - 0.7], classes[0].range, classes[0].axis, draw, ticks), tag("p", "The line joins the medians.")];
}

function scatter([{ points, range, axis }]) {
  const xs = points.map(({ sample }) => data.values.x[sample]);
  const [midX, midY, ends] = [mean(xs), mean(points.map(({ y }) => y)), [Math.min(...xs), Math.max(...xs)]];
  const slope = mean(points.map(({ y }, i) => (y - midY) * (xs[i] - midX))) / mean(xs.map((x) => (x - midX) ** 2));
  const draw = (x, y) => [
    ...points.map((point, i) => dot(x(xs[i]), y(point.y), BLUE, point.sample)),
    trace(ends.map((end) => [x(end), y(midY + slope * (end - midX))]), INK),
  ];
  return [chart(ends, range, axis, draw), tag("p", "The line is the plain fit, without any covariate.")];
}

function kaplanMeier(samples) {
  const { x: times, events } = data.values;
  const corners = [[0, 1]];
  samples.sort((a, b) => times[a] - times[b] || events[b] - events[a]);
  samples.forEach((sample, gone) => {
    const before = corners.at(-1)[1];
    corners.push([times[sample], before], [times[sample], before * (1 - events[sample] / (samples.length - gone))]);
  });
  return corners;
}

function survival([{ points, box }]) {
  const halves = [false, true].map((high) => points.filter(({ y }) => y > box[2] === high).map(({ sample }) => sample));
  const colors = [BLUE, VERMILION];
  const draw = (x, y) => halves.map((half, k) => trace(kaplanMeier(half).map(([time, share]) => [x(time), y(share)]), colors[k]));
  const keys = ["At or below the median", "Above the median"].map((text, k) =>
    Object.assign(tag("p", tag("strong", text), ` ${halves[k].length} samples`), { style: `color: ${colors[k]}` }),
  );
  return [chart([0, Math.max(...data.values.x)], [0, 1], "share without the event", draw), ...keys];
}

function genePlot(row) {
  const classes = classesOf(row);
  if (isEmpty(classes[0].range[0])) return ["It has no values."];
  return plotOf(classes);
}

function plotOf(classes) {
  const plot = { line, scatter, survival }[data.values.plot];
  return plot && (plot === line || classes[0].points.length > 2) ? plot(classes) : strips(classes);
}
