import { ask } from "./api.js";
import { chosenColumns, chosenSignals, forgetCorrections, showColumns } from "./columns.js";
import { attempt, byId, filledIn, on } from "./dom.js";
import { FileSlot } from "./slot.js";

const ASKS_FOR = {
  churn_value_needed: "positive",
  unknown_churn_value: "positive",
  as_of_too_early: "as_of",
  as_of_too_late: "as_of",
  too_many_segments: "n_segments",
  series_mismatch: "series",
  series_needs_ids: "series",
};

const form = byId("choices");
const main = new FileSlot(byId("main-file"), {
  title: "Drop your file here, or choose it",
  hint: "CSV, Excel, Parquet or JSON",
  onChange: refresh,
});
const products = new FileSlot(byId("products-file"), {
  title: "Add a product file, if you have one",
  hint: "For categories that are not in the purchases",
  kind: "products",
  onChange: refresh,
});
let shown = null;

const isLog = () => main.dataset?.kind === "transactions";
const inUse = () => (isLog() && products.file ? [main, products] : [main]);

function refresh() {
  if (main.file !== shown) {
    shown = main.file;
    forgetCorrections();
    form.reset();
    if (products.file) products.choose(null);
  }
  products.root.hidden = !isLog();
  form.hidden = inUse().some((slot) => !slot.dataset);
  if (form.hidden) return;
  form.querySelector(".problem").textContent = "";
  for (const field of form.querySelectorAll("[data-kind]")) field.hidden = !field.dataset.kind.split(" ").includes(main.dataset.kind);
  showColumns(inUse().map((slot) => slot.dataset));
}

async function submit() {
  const { positive, horizon_days, as_of, ...rest } = filledIn(form);
  const [dataset_id, products_dataset_id] = inUse().map((slot) => slot.dataset.id);
  const churn = { positive, horizon_days, as_of, signals: chosenSignals() };
  const json = { dataset_id, products_dataset_id, columns: chosenColumns(), churn, ...rest };
  const job = await ask("POST", "jobs", { json });
  for (const slot of inUse()) slot.submitted = true;
  location.hash = `#/jobs/${job.id}`;
}

on(form, "submit", async () => {
  const refusal = await attempt(form, submit);
  if (!refusal) return;
  if (main.askFor(refusal)) form.querySelector(".problem").textContent = "";
  else form.elements[ASKS_FOR[refusal.code]]?.focus();
});

// A file dropped beside its place would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
