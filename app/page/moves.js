// Who moved since the series' previous run.
import { customerLink } from "./calls.js";
import { Action, Field, html, Loaded, Select, Table, Tiles, useList, useState, Verdict } from "./ui.js";
import { money, risk, riskTitle, STATUSES, whole } from "./words.js";

const CHANGES = { moved: "Changed segment or verdict", joined: "New in the file", left: "No longer in the file" };

export function Moves({ job, segments, save }) {
  const [query, setQuery] = useState({ change: "moved" });
  const moves = useList(`jobs/${job.id}/transitions`, query);
  const flows = moves.data?.flows ?? [];
  const name = (key) => segments.find((it) => it.key === key)?.name ?? `${key}, a former segment`;
  const place = (key, verdict) => (key ? html`${name(key)} <${Verdict} of=${verdict} />` : "–");
  function filter(label, end) {
    const keys = [...new Set(flows.map((it) => it[end]).filter(Boolean))];
    return html`
      <${Field} label=${label}>
        <${Select} value=${query[end]} options=${[["", "Any"], ...keys.map((it) => [it, name(it)])]} onPick=${(it) => setQuery({ ...query, [end]: it })} />
      <//>`;
  }
  const columns = [
    { title: "Customer", looks: "first", cell: (row) => customerLink(job, row.customer_id) },
    { title: "From", looks: "wide", cell: (row) => place(row.from_segment, row.from_verdict) },
    { title: "To", looks: "wide", cell: (row) => place(row.to_segment, row.to_verdict) },
    { title: "Status", looks: "unbroken", cell: (row) => STATUSES[row.status] },
    { title: riskTitle(job), numeric: true, cell: (row) => risk(job, row.churn_risk) },
    { title: "Value at risk", numeric: true, cell: (row) => money(row.value_at_risk) },
  ];
  const isMove = (it) => it.from_segment && it.to_segment && it.from_segment !== it.to_segment;
  const changed = flows.filter(isMove).reduce((sum, it) => sum + it.customers, 0);
  const { moved, joined, left } = moves.data ?? {};
  const totals = [
    ["Changed segment", whole(changed)],
    ["Same segment, new verdict", whole(moved - changed)],
    [CHANGES.joined, whole(joined)],
    [CHANGES.left, whole(left)],
  ];
  return html`
    ${moves.data && html`<${Tiles} facts=${totals} />`}
    <div class="fields bar">
      <${Field} label="Customers"><${Select} value=${query.change} options=${Object.entries(CHANGES)} onPick=${(change) => setQuery({ change })} /><//>
      ${query.change !== "joined" && filter("From segment", "from_segment")}
      ${query.change !== "left" && filter("To segment", "to_segment")}
    </div>
    <div class="actions bar"><${Action} work=${save("transitions.csv", query, `${Object.values(query).filter(Boolean).join("-")}.csv`)}>Download this list<//></div>
    <${Loaded} from=${moves}>${({ items }) => html`
      <${Table} label="Who moved" columns=${columns} rows=${items} rowKey=${(row) => row.customer_id} empty="Nobody." />${moves.more}`}<//>`;
}
