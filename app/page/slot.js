import { ask, reword, send } from "./api.js";
import { attempt, byId, counted, element, filledIn, on } from "./dom.js";
import { LEFT_OUT } from "./terms.js";

const ROWS = { features: "one per customer", transactions: "one per purchase", subscriptions: "one per subscription or billing period", products: "one per product" };
const ASKS_FOR = {
  ambiguous_date_format: "date_format",
  ambiguous_decimal: "decimal",
  encoding_needed: "encoding",
  binary_file: "encoding",
  unknown_encoding: "encoding",
  invalid_delimiter: "delimiter",
  one_column: "delimiter",
  invalid_header_row: "header_row",
  no_header: "header_row",
  not_customers: "kind",
  shifted_rows: "shifted_rows",
  unknown_sheet: "sheet",
};

const money = (amount) => amount.toLocaleString("en", { minimumFractionDigits: 2 });

function countedInAll({ customers, orders, amount, refunded, first_day, last_day, left_out }) {
  const parts = [
    counted(customers, "customer"),
    orders !== null && counted(orders, "order"),
    amount !== null && `a total of ${money(amount)}${refunded ? ` after refunds of ${money(refunded)}` : ""}`,
    first_day && `from ${first_day} to ${last_day}`,
  ];
  const lost = Object.entries(left_out).map(([why, sum]) => `${money(sum)} ${LEFT_OUT[why]}`);
  return `Counted: ${parts.filter(Boolean).join(", ")}.${lost.length ? ` Left out: ${lost.join("; ")}.` : ""}`;
}

/** A place for one file. It keeps the file, so that it can be read again in another way. */
export class FileSlot {
  file = null;
  dataset = null;
  /** Once a job has the dataset, reading another file must not delete it. */
  submitted = false;
  #reading = new AbortController();

  constructor(root, { title, hint, kind, onChange }) {
    root.append(byId("file-slot").content.cloneNode(true));
    Object.assign(this, { root, kind, onChange, form: root.querySelector("form") });
    root.querySelector(".drop b").textContent = title;
    root.querySelector(".drop .hint").textContent = hint;
    if (kind) this.form.elements.kind.closest("label").remove();

    const [drop, input] = [root.querySelector(".drop"), root.querySelector("[type=file]")];
    input.addEventListener("change", () => {
      if (input.files.length) this.choose(input.files[0]);
      input.value = ""; // so that the same file, once mended, can be chosen again
    });
    for (const type of ["dragover", "dragleave", "drop"]) {
      drop.addEventListener(type, (event) => {
        event.preventDefault();
        drop.classList.toggle("over", type === "dragover");
        if (type === "drop" && event.dataTransfer.files.length) this.choose(event.dataTransfer.files[0]);
      });
    }
    on(root.querySelector(".remove"), "click", () => {
      this.choose(null);
      input.focus();
    });
    on(this.form, "submit", () => this.#read());
  }

  choose(file) {
    this.file = file;
    this.form.reset();
    this.root.querySelector("details").open = false;
    this.#read();
  }

  /** Leads to the override that settles this refusal, if one does. */
  askFor(refusal) {
    const field = this.form.elements[ASKS_FOR[refusal.code]];
    if (!field) return false;
    this.root.querySelector(".problem").textContent = refusal.message;
    this.root.querySelector("details").open = true;
    field.focus();
    return true;
  }

  async #read() {
    this.#reading.abort();
    const { signal } = (this.#reading = new AbortController());
    // Failing to tidy up only leaves the upload to expire.
    if (this.dataset && !this.submitted) send("DELETE", `datasets/${this.dataset.id}`).catch(() => {});
    this.submitted = false;
    this.#show(null, this.file ? `Reading ${this.file.name}…` : "");
    const refusal = await attempt(this.root, async () => {
      if (!this.file) return;
      const query = { name: this.file.name, ...(this.kind && { kind: this.kind }), ...filledIn(this.form) };
      const dataset = await ask("POST", "datasets", { query, body: this.file, signal });
      this.#show(dataset, `${dataset.name}: ${counted(dataset.rows, "row")}, ${ROWS[dataset.kind]}.`);
    });
    if (refusal) {
      this.#show(null, `${this.file.name} was not read.`);
      this.askFor(refusal);
    }
  }

  #show(dataset, status) {
    this.dataset = dataset;
    this.root.querySelector(".status").textContent = status;
    this.root.querySelector(".totals").textContent = dataset?.totals ? countedInAll(dataset.totals) : "";
    for (const part of this.root.querySelectorAll("details, .remove")) part.hidden = !this.file;
    const notes = (dataset?.warnings ?? []).map((it) => element("li", {}, reword(it.detail)));
    this.root.querySelector(".notes").replaceChildren(...notes);
    this.onChange();
  }
}
