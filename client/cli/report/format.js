// Elements and text. Every string from the trace enters the page as a text node.

const UNKNOWN = "\u2013";

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

const remark = (text) => element("p", { class: "dim" }, text);
const button = (label, click, name = label) =>
  element("button", { type: "button", "aria-label": name, click }, label);
const swatch = (label, variable) =>
  element("span", { class: "key", style: `--swatch: var(${variable})` }, label);
const colour = (variable) =>
  getComputedStyle(document.documentElement).getPropertyValue(variable).trim();

function duration(ns, digits = 3) {
  const units = [[3.6e12, "h"], [6e10, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]];
  const [size, unit] = units.find(([least]) => Math.abs(ns) >= least) ?? [1, "ns"];
  return ns === 0 ? "0" : `${Number((ns / size).toPrecision(digits))} ${unit}`;
}

function bytes(size) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  const unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power];
  return `${Number((size / 1024 ** power).toPrecision(3))} ${unit}`;
}

const count = (value) => value.toLocaleString("en-US");
const percent = (value) => `${value.toFixed(1)}%`;
const real = (value) => String(Number(value.toPrecision(4)));
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

// Drawings take their colours and sizes from the page, so they are drawn again when either changes.
const drawings = [];
const drawAll = () => drawings.forEach((draw) => draw());

