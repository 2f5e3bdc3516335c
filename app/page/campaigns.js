// Campaigns: starting one from a call list, and what it achieved.
import { create, download, filled, get } from "./api.js";
import { Action, Delete, Field, html, Loaded, Notes, Problem, Screen, submitting, Table, Tiles, to, useAction, useList, useLoad, useRef } from "./ui.js";
import { counted, day, money, percent, tidy, whole } from "./words.js";

const VERDICTS = {
  too_early: ["Too early to tell", ""],
  worked: ["Worked", "stable"],
  harmed: ["Did harm", "churn"],
  no_clear_effect: ["No clear effect", ""],
};
const DAY_MS = 86_400_000;

const verdictOf = ({ result }) => html`<span class="badge ${VERDICTS[result.verdict][1]}">${VERDICTS[result.verdict][0]}</span>`;
const lastDay = (campaign) => day(Date.parse(campaign.starts_on) + campaign.horizon_days * DAY_MS);

export function NewCampaign({ job, filters }) {
  const dialog = useRef();
  const drawing = useAction();
  function draw({ name, limit, share, days }) {
    const numbers = filled({ limit: Number(limit) || null, control_share: share / 100, horizon_days: Number(days) || null });
    const request = { ...filters, ...numbers, job_id: job.id, name: tidy(name) };
    drawing.run(() => create("campaigns", request), ({ id }) => (location.hash = to("campaigns", id)));
  }
  const close = html`<button type="button" onClick=${() => dialog.current.close()}>Close</button>`;
  return html`
    <button type="button" onClick=${() => dialog.current.showModal()}>Start a campaign</button>
    <dialog ref=${dialog} aria-label="Start a campaign" onClose=${drawing.clear}>
      <h2>Start a campaign</h2>
      ${job.series ? html`
        <form onSubmit=${submitting(draw)}>
          <p>It takes the top of this list, and holds some customers out at random. A later run of the series compares the two groups.</p>
          <div class="fields">
            <${Field} label="Name"><input name="name" required pattern=".*\\S.*" maxlength="100" /><//>
            <${Field} label="Customers in all"><input name="limit" type="number" min="4" placeholder="The whole list" /><//>
            <${Field} label="Share held out, in %"><input name="share" type="number" required min="1" max="99" defaultValue="20" /><//>
            ${!job.options.churn.horizon_days && html`
              <${Field} label="Days until it is judged"><input name="days" type="number" required min="7" max="3650" defaultValue="30" /><//>`}
          </div>
          <${Problem} error=${drawing.error} />
          <div class="actions">${close}<button class="primary" aria-busy=${drawing.isBusy}>Draw the groups</button></div>
        </form>` : html`
        <p>A campaign is judged by later runs of the same series, and this job is in none. Go back to its files and options, and start a series.</p>
        <div class="actions">${close}</div>`}
    </dialog>`;
}

export function CampaignList({ series }) {
  const list = useList("campaigns", { series });
  const columns = [
    { title: "Campaign", looks: "first", cell: (it) => html`<a href=${to("campaigns", it.id)}>${it.name}</a>` },
    !series && { title: "Series", cell: (it) => html`<a href=${to("series", it.series)}>${it.series}</a>` },
    { title: "Runs", cell: (it) => `${day(it.starts_on)} to ${lastDay(it)}` },
    { title: "To contact", numeric: true, cell: (it) => whole(it.treated) },
    { title: "Held out", numeric: true, cell: (it) => whole(it.control) },
    { title: "Result", cell: verdictOf },
  ];
  return html`
    <${Loaded} from=${list}>${({ items }) => html`
      <${Table} label="Campaigns" columns=${columns} rows=${items} empty="No campaigns yet. Start one from the call list of a job in a series." />${list.more}`}<//>`;
}

export const Campaigns = () => html`
  <${Screen} title="Campaigns" lead="Contact some customers, hold others out, and see what difference it made."><${CampaignList} /><//>`;

function Result({ campaign }) {
  const { verdict, churn, customers_kept: kept, value, days } = campaign.result;
  if (verdict === "too_early") {
    return html`
      <p class="card">
        The result comes with the first run of the series whose data reaches <b>${lastDay(campaign)}</b>.
        ${" "}Left alone, about ${percent(campaign.expected_churn)} of these customers would leave.
        ${" "}The campaign must lower that by ${(100 * campaign.smallest_effect).toFixed(1)} points to be likely to show.
      </p>`;
  }
  if (!churn) return html`<p class="card">Too many of its members have been erased to judge it.</p>`;
  const range = ({ effect, low, high }, write) => html`${write(effect)}<span class="hint">${write(low)} to ${write(high)}</span>`;
  const facts = [
    ["Left, of those to contact", percent(churn.treated)],
    ["Left, of those held out", percent(churn.control)],
    ["Customers kept", range(kept, whole)],
    value && ["Revenue gained", range(value, money)],
  ];
  return html`
    <${Tiles} facts=${facts} />
    <p class="hint">Over ${counted(days, "day")}, by <a href=${to("jobs", campaign.result_job_id)}>this run</a>. The ranges hold with 95% confidence.</p>`;
}

export function Campaign({ id }) {
  const loaded = useLoad((signal) => get(`campaigns/${id}`, {}, signal));
  const campaign = loaded.data;
  const members = (group, what) => () => download(`campaigns/${id}/members.csv`, { group }, `${campaign.name}-${campaign.starts_on}-${what}.csv`);
  const lead = campaign && html`
    Series <a href=${to("series", campaign.series)}>${campaign.series}</a> · ${day(campaign.starts_on)} to ${lastDay(campaign)}`;
  const actions = campaign && html`
    <${Action} class="primary" work=${members("treated", "to-contact")}>Download those to contact<//>
    <${Action} work=${members("control", "held-out")}>Download those held out<//>
    <${Delete} what=${`the campaign ${campaign.name}`} path=${`campaigns/${id}`} after=${() => (location.hash = to("campaigns"))}>
      Its result is lost, and those held out return to the call lists.
    <//>`;
  return html`
    <${Screen} title=${campaign?.name ?? "Campaign"} above=${html`<a href=${to("campaigns")}>All campaigns</a>`} lead=${lead} actions=${actions}>
      <${Loaded} from=${loaded}>${() => html`
        <${Tiles} facts=${[["To contact", whole(campaign.treated)], ["Held out: do not contact", whole(campaign.control)]]} />
        <h2>Result ${verdictOf(campaign)}</h2>
        <${Result} campaign=${campaign} />
        ${campaign.result.verdict === "too_early" && html`<${Notes} notices=${campaign.warnings} />`}`}<//>
    <//>`;
}
