// Results as a CSV file, with the columns that `avowal score` writes.

import columns from "./columns.js";

function getCell({ paths, template, needs_statement: needsStatement }, row) {
  if (needsStatement && row.belief?.label === "no_statement") return null;
  const values = paths.map((path) => path.split(".").reduce((value, key) => value?.[key], row));
  const value = values.find((candidate) => candidate != null);
  if (!template || value == null) return value;
  return [value]
    .flat()
    .map((item) => template.replace(/\{(\w+)\}/g, (_, key) => item[key]))
    .join(" ");
}

const FORMULA = /^\s*[=+@-]|^[\t\r]/;
const NUMBER = /^[+-]?[\d.,]+([eE][+-]?\d+)?%?$/;

function formatCell(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string") return value ?? "";
  // The apostrophe keeps a spreadsheet from running text as a formula.
  const prefix = FORMULA.test(value) && !NUMBER.test(value) ? "'" : "";
  return `"${prefix}${value.replaceAll('"', '""')}"`;
}

export function downloadCsv(rows, proposition, fileName) {
  const getCells = (row) => [...columns.map((column) => getCell(column, row)), ...(proposition ? [proposition] : [])];
  const header = [...columns.map((column) => column.name), ...(proposition ? ["proposition"] : [])];
  const lines = [header, ...rows.map((row) => getCells(row).map(formatCell))];
  // Without the byte order mark, Excel reads UTF-8 as the system's code page.
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: fileName }).click();
}
