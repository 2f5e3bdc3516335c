// The call list. The table, the download and a campaign all take the same filters.
import { filled, getTable } from "./api.js";
import { NewCampaign } from "./campaigns.js";
import { Action, Field, html, Loaded, MayWrite, Select, submitting, Table, to, useContext, useGrowing } from "./ui.js";
import { day, listed, money, risk, riskTitle, STAGES, VERDICTS, whole } from "./words.js";

const LEAST_RISKS = [0.1, 0.2, 0.3, 0.5, 0.7, 0.9];

/** The file's own columns stand between these two. */
export const carriedIn = (header) => header.slice(header.indexOf("customer_id") + 1, header.indexOf("value_at_risk"));

export const customerLink = (job, id) => html`<a href=${to("jobs", job.id, "customers", id)}>${id}</a>`;

function Calls({ job, list: { header, items }, sort, onSort }) {
  const has = (field) => items.some((row) => row[field] !== null);
  const sorted = sort ?? (has("value_at_risk") ? "value_at_risk" : "churn_risk");
  const sortable = (field, title, write) => has(field) && {
    title,
    numeric: true,
    sort: field === sorted ? "descending" : null,
    head: html`<button type="button" class="link" onClick=${() => onSort(field)}>${title}</button>`,
    cell: (row) => write(row[field]),
  };
  const contact = (row) => carriedIn(header).map((name) => row[name] && html`<span class="hint">${row[name]}</span>`);
  const stage = (row) => [STAGES[row.lifecycle] ?? row.lifecycle, row.next_date && html`<span class="hint">Due ${day(row.next_date)}</span>`];
  const columns = [
    { title: "Rank", numeric: true, cell: (row) => whole(row.rank) },
    { title: job.options.columns.customer_id ? "Customer" : "Row number", looks: carriedIn(header).length ? "first wide" : "first", cell: (row) => [customerLink(job, row.customer_id), contact(row)] },
    sortable("value_at_risk", "Value at risk", money),
    sortable("churn_risk", riskTitle(job), (it) => risk(job, it)),
    has("reasons") && { title: "Why", looks: "wide why", cell: (row) => row.reasons?.split("; ").map((it) => html`<div>${it}</div>`) },
    has("lifecycle") && { title: "Stage", looks: "unbroken", cell: stage },
    { title: "Segment", looks: "wide", cell: (row) => row.segment_name },
  ];
  return html`<${Table} label="Call list" columns=${columns} rows=${items} rowKey=${(row) => row.customer_id} empty="No active customer matches these filters." />`;
}

export function CallList({ job, segments, save, filters, setFilters }) {
  const mayWrite = useContext(MayWrite);
  const list = useGrowing(async (limit, signal) => {
    const { header, rows } = await getTable(`jobs/${job.id}/call-list.csv`, { ...filters, limit: limit + 1 }, signal);
    return { header, items: rows.slice(0, limit), next_cursor: rows.length > limit };
  }, filters);
  const set = (name) => (value) => setFilters(filled({ ...filters, [name]: value }));
  const filter = (label, name, options, all = "All") => html`
    <${Field} label=${label}><${Select} value=${filters[name]} options=${[["", all], ...options]} onPick=${set(name)} /><//>`;
  const verdicts = Object.entries(VERDICTS).filter(([verdict]) => segments.some((it) => it.verdict === verdict));
  const hasStages = filters.lifecycle || !list.data?.items.length || list.data.items.some((it) => it.lifecycle);
  const open = ({ id }) => (location.hash = to("jobs", job.id, "customers", id.trim()));
  return html`
    ${!job.options.columns.customer_id && html`<p class="note">The file has no customer id, so its row numbers stand in for ids.</p>`}
    <div class="fields bar">
      ${segments.length > 0 && filter("Segment", "segment", segments.map((it) => [it.key, it.name]))}
      ${verdicts.length > 1 && filter("Segment’s verdict", "verdict", verdicts)}
      ${hasStages && filter("Stage", "lifecycle", Object.entries(STAGES).filter(([stage]) => stage !== "gone"))}
      ${filter(riskTitle(job), "min_risk", LEAST_RISKS.map((it) => [it, `${risk(job, it)} or more`]), "Any")}
      <form role="search" onSubmit=${submitting(open)}>
        <${Field} label="Open a customer"><input name="id" type="search" required pattern=".*\\S.*" maxlength="255" placeholder="Id, then Enter" /><//>
      </form>
    </div>
    <div class="actions bar">
      <${Action} work=${save("call-list.csv", filters, `${listed(["call-list", ...Object.values(filters)], "-")}.csv`)}>Download this list<//>
      ${mayWrite && job.kind === "segmentation" && html`<${NewCampaign} job=${job} filters=${filters} />`}
      <span class="hint">Active customers only${job.series && ", without those whom a running campaign holds out"}.</span>
    </div>
    <${Loaded} from=${list}>${(data) => html`<${Calls} job=${job} list=${data} sort=${filters.sort} onSort=${set("sort")} />${list.more}`}<//>`;
}
