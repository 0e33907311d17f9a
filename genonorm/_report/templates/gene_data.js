const data = JSON.parse(document.getElementById("gene-data").textContent);
const byId = (id) => document.getElementById(id);

function unpack(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Type(bytes.buffer);
}

const columns = data.columns.map(({ name, text, float32, float64 }) => ({
  name,
  isText: Boolean(text),
  cells: text ?? (float32 ? unpack(float32, Float32Array) : unpack(float64, Float64Array)),
}));
const cellsOf = (name) => columns.find((column) => column.name === name)?.cells;
const isEmpty = (cell) => cell === null || cell === undefined || Number.isNaN(cell);

function format(cell) {
  if (isEmpty(cell)) return "";
  if (typeof cell !== "number" || Number.isInteger(cell)) return String(cell);
  return Math.abs(cell) < 0.001 ? cell.toExponential(2) : cell.toPrecision(3);
}
