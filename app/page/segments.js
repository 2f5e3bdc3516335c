// A job's segments, and their names.
import { send } from "./api.js";
import { html, MayWrite, Problem, submitting, Table, useAction, useContext, useState, Verdict } from "./ui.js";
import { money, percent, tidy, whole } from "./words.js";

/** All are checked before any is saved. An empty name stands for kinfold's own. */
async function saveNames(job, segments, typed) {
  const names = segments.map((it) => (it.key in typed ? tidy(typed[it.key]) : it.name));
  const folded = names.map((it) => it.toLowerCase());
  const doubled = folded.findIndex((it, at) => it && folded.indexOf(it) < at);
  if (doubled >= 0) {
    const first = segments[folded.indexOf(folded[doubled])];
    throw new Error(`${first.key} and ${segments[doubled].key} would both be called “${names[doubled]}”. No name was saved.`);
  }
  for (const [at, { key, name }] of segments.entries()) {
    if (names[at] === name) continue;
    await send("PATCH", `jobs/${job.id}/segments/${key}`, { json: { name: names[at] || null } }).catch((error) => {
      throw new Error(`The name of ${key} was not saved. ${error.message}`);
    });
  }
}

export function Segments({ job, segments, onRenamed }) {
  const mayWrite = useContext(MayWrite);
  const [typed, setTyped] = useState({});
  const [isSaved, setSaved] = useState(false);
  const saving = useAction();
  function type(key, name) {
    setTyped({ ...typed, [key]: name });
    setSaved(false);
  }
  function done() {
    setTyped((now) => (now === typed ? {} : now));
    setSaved(true);
  }
  const save = () => saving.run(() => saveNames(job, segments, typed).finally(onRenamed), done);
  const nameOf = ({ key, name }) =>
    mayWrite ? html`<input aria-label=${`Name of ${key}`} maxlength="100" placeholder="kinfold’s own name" value=${typed[key] ?? name} onInput=${(event) => type(key, event.target.value)} />` : name;
  const columns = [
    { title: "Key", cell: (it) => it.key },
    { title: "Name", looks: "first name", cell: nameOf },
    { title: "Verdict", cell: (it) => html`<${Verdict} of=${it.verdict} />` },
    { title: "Customers", numeric: true, cell: (it) => whole(it.size) },
    { title: "Active", numeric: true, cell: (it) => whole(it.active) },
    segments[0].churn.basis !== "signals" && { title: "Churn rate", numeric: true, cell: (it) => percent(it.churn.rate) },
    { title: "Value at risk", numeric: true, cell: (it) => money(it.value_at_risk) },
  ];
  return html`
    <form onSubmit=${submitting(save)}>
      <${Table} label="Segments" columns=${columns} rows=${segments} rowKey=${(it) => it.key} />
      <${Problem} error=${saving.error} />
      ${mayWrite && html`
        <div class="actions bar">
          <button class="primary" aria-busy=${saving.isBusy}>Save names</button>
          <b role="status">${isSaved && "Saved."}</b>
          <span class="hint">Empty a name to get kinfold’s own back.${job.series && " Names hold for every run of the series."}</span>
        </div>`}
    </form>`;
}
