// One job: its progress, and then its results under tabs.
import { download, get, getIfKept, reword, send } from "./api.js";
import { CallList } from "./calls.js";
import { Customer } from "./customer.js";
import { draftOf, startOver } from "./draft.js";
import { DeleteJob } from "./jobs.js";
import { Moves } from "./moves.js";
import { Report } from "./report.js";
import { Segments } from "./segments.js";
import { Action, html, Loaded, MayWrite, Problem, Screen, to, useContext, useLoad, useState } from "./ui.js";
import { counted, fileName, jobTitle, mark, moment, sentence } from "./words.js";

const RETRY_MS = 1000;
const TABS = [
  { step: "report", title: "Report", Tab: Report },
  { step: "calls", title: "Call list", Tab: CallList, has: () => true },
  { step: "moves", title: "Who moved", Tab: Moves, has: (job) => job.kind === "segmentation" && job.previous_job_id },
  { step: "segments", title: "Segments", Tab: Segments },
];

/** The job goes on through a restart of the service, so the page keeps asking. */
async function follow(id, signal, onNews) {
  for (let wait = 0; ; wait = 0.5) {
    try {
      const job = await get(`jobs/${id}`, { wait }, signal);
      if (job.finished_at) return { job, dataset: await getIfKept(`datasets/${job.dataset_id}`, signal) };
      onNews({ stage: job.stage ?? "waiting for a worker", progress: job.progress });
    } catch (error) {
      if (!error.isPassing) throw error;
      onNews({ stage: "waiting for the service to answer" });
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

function Results({ job, dataset, steps: [step, customerId] }) {
  const isFitted = job.kind === "segmentation";
  const overview = useLoad((signal) => getIfKept(`jobs/${job.model_job_id ?? job.id}/segments`, signal));
  const segments = overview.data?.segments ?? [];
  // Kept here, so that the list is as it was on coming back from a customer's card.
  const [filters, setFilters] = useState({});
  const tabs = TABS.filter((it) => (it.has ? it.has(job) : isFitted));
  const isCard = step === "customers" && customerId;
  const current = tabs.find((it) => it.step === (isCard ? "calls" : step)) ?? tabs[0];
  const save = (route, query, what = route) => () => download(`jobs/${job.id}/${route}`, query, fileName(job, dataset, what));
  const shared = { job: { ...job, basis: segments[0]?.churn.basis }, segments, save, filters, setFilters, onRenamed: overview.reload };
  return html`
    <nav class="tabs" aria-label="Results">
      ${tabs.map((it) => html`<a href=${to("jobs", job.id, it.step)} aria-current=${it === current ? "page" : null}>${it.title}</a>`)}
    </nav>
    <${Loaded} from=${overview}>${() => isCard
      ? html`<${Customer} key=${customerId} job=${shared.job} id=${customerId} />`
      : html`<${current.Tab} ...${shared} />`}<//>`;
}

export function Job({ id, steps }) {
  const mayWrite = useContext(MayWrite);
  const [news, setNews] = useState();
  const ended = useLoad((signal) => follow(id, signal, setNews));
  const { job, dataset } = ended.data ?? {};
  function reopen(draft) {
    startOver(draft);
    location.hash = to("");
  }
  const lead = job && html`
    ${job.series && html`Series <a href=${to("series", job.series)}>${job.series}</a> · `}
    ${job.customers !== null && `${counted(job.customers, "customer")}${job.kind === "scoring" ? " scored" : ""} · `}
    ${moment(job.created_at)} · job ${mark(job)}`;
  const actions = job && html`
    ${job.status === "succeeded" && html`
      <${Action} class="primary" work=${() => download(`jobs/${id}/call-list.csv`, {}, fileName(job, dataset, "call-list.csv"))}>Download the call list<//>`}
    ${mayWrite && job.kind === "segmentation" && html`<${Action} work=${() => draftOf(job)} after=${reopen}>Back to the files and options<//>`}
    <${DeleteJob} job=${job} label="Delete job" after=${() => (location.hash = to("jobs"))} />`;
  return html`
    <${Screen} title=${job ? jobTitle(job, dataset) : news ? "Finding segments" : "Job"} lead=${lead} actions=${actions}>
      <${Problem} error=${ended.error} retry=${ended.reload} />
      ${ended.isLoading && news && html`
        <div class="card">
          <label for="progress" aria-live="polite">${sentence(news.stage)}…</label>
          <progress id="progress" value=${news.progress} />
          ${mayWrite && html`<${Action} work=${() => send("POST", `jobs/${id}/cancel`)}>Cancel<//>`}
        </div>`}
      ${job?.status === "canceled" && html`<p class="note" role="status">The job was canceled.</p>`}
      <${Problem} error=${job?.error && { message: `The job failed. ${reword(job.error.detail)}` }} />
      ${job?.error?.code === "partial_history" && html`<p class="note">kinfold can join the files: go back to them, and choose “Append to an earlier upload”.</p>`}
      ${job?.status === "succeeded" && html`<${Results} job=${job} dataset=${dataset} steps=${steps} />`}
    <//>`;
}
