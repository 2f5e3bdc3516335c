import { byId, counted, element, sentence } from "./dom.js";
import { USES } from "./terms.js";

const SIGNALS = ["low", "high"];
const OFFERED = {
  features: ["customer_id", "churn", "value", "start", "end", "feature", ...SIGNALS, "ignored"],
  subscriptions: ["customer_id", "start", "end", "churn", "date", "period_end", "interval", "value", "amount", "feature", "ignored"],
  transactions: ["customer_id", "date", "order_id", "amount", "quantity", "unit_price", "category", "product", "ignored"],
  products: ["category", "ignored"],
};
const SHARED = ["feature", ...SIGNALS, "category", "ignored"];
const LEVELS = ["category", "product"];
const CARRIABLE = ["feature", "guest_id", "ignored"];
const TYPES = { number: "Numbers", category: "Categories", boolean: "Yes or no", date: "Dates", text: "Text" };

let rows = [];
// By kind and name, so that corrections outlast reading the file again.
const corrections = new Map();
const ticks = new Map();

export function forgetCorrections() {
  corrections.clear();
  ticks.clear();
}

function correct(row, role) {
  row.select.value = role;
  corrections.set(`${row.kind} ${row.name}`, role);
  offerToCarry(row);
}

/** A column that plays a part cannot be carried, and one that was made a trait by hand is not. */
function offerToCarry({ name, kind, role, select, tick, isContact }) {
  const isMadeTrait = select.value === "feature" && role !== "feature";
  tick.disabled = kind === "products" || isMadeTrait || !CARRIABLE.includes(select.value);
  tick.checked = !tick.disabled && (ticks.get(name) ?? isContact);
}

function rowFor(column, { kind, contact_columns }) {
  // No option gives these parts to another column, but leaving the column out turns them off.
  const fixed = kind === "products" ? [column.role] : [column.role, "ignored"];
  const offered = OFFERED[kind].includes(column.role) ? OFFERED[kind] : fixed;
  const options = offered.map((role) => element("option", { value: role }, USES[role]));
  const select = element("select", { ariaLabel: `Use of ${column.name}`, disabled: offered.length === 1 }, ...options);
  select.value = corrections.get(`${kind} ${column.name}`) ?? column.role;
  const tick = element("input", { type: "checkbox", ariaLabel: `Copy ${column.name} to the call list` });
  const row = { ...column, kind, select, tick, isContact: contact_columns.includes(column.name) };
  offerToCarry(row);
  tick.addEventListener("change", () => ticks.set(row.name, tick.checked));
  select.addEventListener("change", () => correct(row, select.value));
  return row;
}

function draw({ name, kind, type, missing, reason, needs, select, tick }) {
  const notes = [
    kind === "products" && "in the product file",
    missing && counted(missing, "empty cell"),
    reason,
    needs && `its ${needs === "decimal" ? "decimal mark" : "date format"} is unclear`,
  ].filter(Boolean);
  const holds = element("td", {}, TYPES[type], element("span", { className: "hint" }, sentence(notes.join("; "))));
  return element("tr", {}, element("th", { scope: "row" }, name), holds, element("td", {}, select), element("td", {}, tick));
}

export function showColumns(datasets) {
  rows = datasets.flatMap((dataset) => dataset.columns.map((column) => rowFor(column, dataset)));
  byId("columns").replaceChildren(...rows.map(draw));
}

/**
 * A part that one column plays goes to the column that was given it by hand. This waits for the
 * end, since arrow keys pass through every option of a list on their way to the one wanted.
 */
function settle(own) {
  for (const part of OFFERED[own[0].kind].filter((role) => !SHARED.includes(role))) {
    const holders = own.filter((row) => row.select.value === part);
    const chosen = holders.filter((row) => row.role !== part);
    if (chosen.length > 1) {
      throw new Error(`Only one column can be “${USES[part]}”: ${chosen.map((row) => row.name).join(" or ")}.`);
    }
    for (const row of chosen.length ? holders.filter((it) => it.role === part) : []) {
      correct(row, part === "value" ? "feature" : "ignored");
    }
    // The service would infer it again. Leaving a column out stops that, but for these two.
    const dropped = !holders.length && own.find((row) => row.role === part);
    if (dropped && (dropped.select.value === "feature" || ["customer_id", "value"].includes(part))) {
      throw new Error(`${dropped.name} stays “${USES[part]}” unless another column takes its place.`);
    }
  }
}

/** The job's `churn.signals`, if any column was made one. */
export function chosenSignals() {
  const signals = rows.filter((row) => SIGNALS.includes(row.select.value));
  return signals.length ? Object.fromEntries(signals.map((row) => [row.name, row.select.value])) : undefined;
}

/** The job's `columns`. Only corrections and ticks are sent, so a series keeps its earlier choices. */
export function chosenColumns() {
  const own = rows.filter((row) => row.kind !== "products");
  settle(own);
  const isChanged = (row) => row.select.value !== row.role;
  const columns = {};
  for (const { name, select } of own.filter(isChanged)) {
    if (select.value === "ignored") (columns.exclude ??= []).push(name);
    else if (select.value === "feature") (columns.include ??= []).push(name);
    else if (![...LEVELS, ...SIGNALS].includes(select.value)) columns[select.value] = name;
  }
  if (own.some((row) => row.isContact || ticks.has(row.name))) {
    columns.carry = own.filter((row) => row.tick.checked).map((row) => row.name);
  }
  if (rows.some((row) => isChanged(row) && (LEVELS.includes(row.role) || LEVELS.includes(row.select.value)))) {
    const levels = rows.filter((row) => row.select.value === "category").sort((a, b) => a.distinct - b.distinct);
    const path = [...levels, ...own.filter((row) => row.select.value === "product")];
    if (path.length) columns.hierarchy = [...new Set(path.map((row) => row.name))];
  }
  return columns;
}
