const byId = (id) => document.getElementById(id);
const isEmpty = (cell) => cell === null || cell === undefined || Number.isNaN(cell);
const thousands = (number) => number.toLocaleString("en");

function tag(name, ...children) {
  const element = document.createElement(name);
  element.append(...children);
  return element;
}

function shape(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.append(...children);
  return element;
}

function unpack(text, Type) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new Type(bytes.buffer);
}

function format(cell) {
  if (isEmpty(cell)) return "";
  if (typeof cell !== "number" || Number.isInteger(cell)) return String(cell);
  return Math.abs(cell) < 0.001 ? cell.toExponential(2) : cell.toPrecision(3);
}

function pasteAsList(event) {
  // Some browsers run the lines of a pasted column together.
  event.preventDefault();
  const text = event.clipboardData.getData("text").trim().replace(/\s*[\r\n]+\s*/g, ", ");
  const search = event.target;
  search.setRangeText(text, search.selectionStart, search.selectionEnd, "end");
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((part) => (part.open = true)));
