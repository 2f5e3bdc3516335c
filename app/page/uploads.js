import { fileOf, startOver } from "./draft.js";
import { Delete, html, Loaded, MayWrite, Screen, Table, to, useContext, useList } from "./ui.js";
import { day, moment, whole } from "./words.js";

export function Uploads() {
  const mayWrite = useContext(MayWrite);
  const list = useList("datasets");
  function analyse(dataset) {
    startOver({ files: [fileOf(dataset)] });
    location.hash = to("");
  }
  const nameOf = (it) => it.name ?? it.id;
  const actions = (it) => html`
    <button type="button" class="quiet" aria-label=${`Use ${nameOf(it)} in a new job`} onClick=${() => analyse(it)}>Use in a new job</button>
    <${Delete} what=${nameOf(it)} path=${`datasets/${it.id}`} after=${list.reload}>The file is removed. Its jobs keep their results until you delete them too.<//>`;
  const columns = [
    { title: "File", looks: "first", cell: (it) => html`<b>${nameOf(it)}</b>${it.appended && html`<span class="hint">With the rows of an earlier upload</span>`}` },
    { title: "Uploaded", looks: "unbroken", cell: (it) => moment(it.created_at) },
    { title: "Covers", cell: ({ totals }) => totals?.first_day && `${day(totals.first_day)} to ${day(totals.last_day)}` },
    { title: "Rows", numeric: true, cell: (it) => whole(it.rows) },
    { title: "Customers", numeric: true, cell: (it) => whole(it.totals?.customers) },
    mayWrite && { title: "", looks: "end", cell: actions },
  ];
  return html`
    <${Screen} title="Uploads" lead="The files that the service keeps, the newest first.">
      <${Loaded} from=${list}>${({ items }) => html`<${Table} label="Uploads" columns=${columns} rows=${items} empty="No uploads yet." />${list.more}`}<//>
    <//>`;
}
