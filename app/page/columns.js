// Each column's use. It is the service that says what a column will be used as: a pick is shown by
// itself only until that answer comes.
import { chooseChurn, pick } from "./draft.js";
import { USES } from "./terms.js";
import { html, Select, Table } from "./ui.js";
import { counted, listed, sentence } from "./words.js";

const TYPES = { number: "Numbers", category: "Categories", boolean: "Yes or no", date: "Dates", text: "Text" };
const PLAIN = ["feature", "carried", "ignored"];
const ANY_VALUE = "*";

function remarks({ type, missing, reason, needs, use }, isInherited) {
  return listed([
    TYPES[type],
    missing && counted(missing, "empty cell"),
    use === "ignored" && (isInherited ? "left out in this series" : reason),
    needs && `its ${needs === "decimal" ? "decimal mark" : "date format"} is unclear`,
  ], " · ");
}

export function Columns({ file, table, picks, isPending, inherited }) {
  const rows = table.columns.map((column, at) => {
    const use = (isPending && Object.hasOwn(picks, column.name) && picks[column.name]) || column.use;
    return { ...file.dataset.columns[at], ...column, use };
  });
  function useOf(row) {
    const options = [...new Set([...row.offered, row.use])].map((it) => [it, USES[it] ?? sentence(it)]);
    const looks = PLAIN.includes(row.use) ? row.use : "part";
    return html`<${Select} aria-label=${`Use of ${row.name}`} class=${looks} options=${options} value=${row.use} disabled=${options.length < 2} onPick=${(it) => pick(file, row, it)} />`;
  }
  function carrying(row) {
    const mayCarry = row.offered.includes("carried") && [...PLAIN, "guest_id"].includes(row.use);
    const otherwise = ["feature", "guest_id"].includes(row.role) ? row.role : "ignored";
    const toggle = ({ target }) => pick(file, row, target.checked ? "carried" : otherwise);
    return mayCarry && html`<input type="checkbox" aria-label=${`Copy ${row.name} to the call list`} checked=${row.use === "carried"} onChange=${toggle} />`;
  }
  const columns = [
    { title: "Column", looks: "first", cell: (row) => html`<b>${row.name}</b><span class="hint">${remarks(row, inherited.includes(row.name))}</span>` },
    { title: "Holds", looks: "wide", cell: (row) => html`<span class="examples">${row.examples.map((it) => html`<span>${it}</span>`)}</span>` },
    { title: "Used as", looks: "use", cell: useOf },
    { title: "In call list", looks: "tick", cell: carrying },
  ];
  return html`<${Table} label=${`Columns of ${file.name}`} columns=${columns} rows=${rows} rowKey=${(row) => row.name} />`;
}

/** `chosen` is the draft's `churn.positive`, which the statuses may not reflect yet. */
export function Leaving({ preview: { statuses, options }, chosen, isPending, hasBlanks }) {
  const isAny = (chosen ?? options.churn.positive) === ANY_VALUE;
  const isOwn = Array.isArray(chosen) && (isPending || !chosen.length);
  const ticked = isAny ? [] : isOwn ? chosen : statuses.filter((it) => it.has_left).map((it) => it.value);
  const toggle = (value) => chooseChurn({ positive: ticked.includes(value) ? ticked.filter((it) => it !== value) : [...ticked, value] });
  return html`
    <fieldset class="card" name="positive">
      <legend>Values that mean ‘has left’</legend>
      <p class="hint">Tick every value of <b>${options.columns.churn}</b> that marks a customer who has gone. The others count as still with you.</p>
      <div class="ticks">
        ${statuses.map(({ value, rows }) => html`
          <label key=${value}>
            <input type="checkbox" checked=${ticked.includes(value)} onChange=${() => toggle(value)} />
            <span>${value} <span class="hint">${counted(rows, "row")}</span></span>
          </label>`)}
        ${(hasBlanks || isAny || !statuses.length) && html`
          <label key="">
            <input type="checkbox" checked=${isAny} onChange=${() => chooseChurn({ positive: isAny ? [] : ANY_VALUE })} />
            <span>Any value <span class="hint">Blank for those who stayed</span></span>
          </label>`}
      </div>
    </fieldset>`;
}
