// Every series, and one series with its runs and campaigns.
import { get } from "./api.js";
import { CampaignList } from "./campaigns.js";
import { startOver } from "./draft.js";
import { JobList } from "./jobs.js";
import { html, Loaded, MayWrite, Screen, Table, Tiles, to, useContext, useLoad } from "./ui.js";
import { moment, money, whole } from "./words.js";

const sum = (segments, field) => (segments.some((it) => it[field] !== null) ? segments.reduce((all, it) => all + it[field], 0) : null);

const FIGURES = [
  { title: "Active customers", cell: ({ segments }) => whole(sum(segments, "active")) },
  { title: "Segments", cell: ({ segments }) => whole(segments.length || null) },
  { title: "Value at risk", cell: ({ segments }) => money(sum(segments, "value_at_risk")) },
];

export function AllSeries() {
  const list = useLoad((signal) => get("series", {}, signal));
  const columns = [
    { title: "Series", looks: "first", cell: ({ name }) => html`<a href=${to("series", name)}>${name}</a>` },
    { title: "Latest run", cell: ({ latest_job: job }) => (job ? html`<a href=${to("jobs", job.id)}>${moment(job.created_at)}</a>` : "None") },
    ...FIGURES.map((it) => ({ ...it, numeric: true })),
  ];
  return html`
    <${Screen} title="Series" lead="The same customers, analysed again and again under the same segments.">
      <${Loaded} from=${list}>${({ items }) => html`
        <${Table} label="Series" columns=${columns} rows=${items} empty="No series yet. Start one under Options when you make a new job." />`}<//>
    <//>`;
}

export function Series({ id: name }) {
  const mayWrite = useContext(MayWrite);
  const series = useLoad((signal) => get(`series/${encodeURIComponent(name)}`, {}, signal));
  const latest = series.data?.latest_job_id;
  const actions = series.data && html`
    ${mayWrite && html`<a class="button primary" href=${to("")} onClick=${() => startOver({ series: name })}>Add the next run</a>`}
    ${latest && html`<a class="button" href=${to("jobs", latest, "calls")}>Latest call list</a>`}`;
  return html`
    <${Screen} title=${name} above=${html`<a href=${to("series")}>All series</a>`} actions=${actions}>
      <${Loaded} from=${series}>${(data) => html`
        ${latest && html`<${Tiles} facts=${FIGURES.map((it) => [it.title, it.cell(data)])} />`}
        <h2>Runs</h2>
        <${JobList} series=${name} onChange=${series.reload} />
        <h2>Campaigns</h2>
        <${CampaignList} key=${latest} series=${name} />`}<//>
    <//>`;
}
