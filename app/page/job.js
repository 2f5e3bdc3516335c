import { ask, reword, send } from "./api.js";
import { attempt, byId, counted, element, on, save, sentence } from "./dom.js";

const TITLES = {
  queued: "Finding segments",
  running: "Finding segments",
  succeeded: "Segments found",
  failed: "The job failed",
  canceled: "The job was canceled",
};
const RETRY_MS = 2000;

const [view, frame] = [byId("job-view"), byId("report")];
// The job on show: its path, the signal that ends with the visit, and its report.
let current;

export async function showJob(id, signal) {
  current = { path: `jobs/${id}`, signal };
  for (const part of ["running", "result", "back", "report"]) byId(part).hidden = true;
  byId("job-title").textContent = "Job";
  const job = await follow(current);
  byId("back").hidden = job.status === "succeeded";
  if (job.error) throw new Error(reword(job.error.detail));
  if (job.status === "succeeded") await showResult(job.kind === "segmentation");
}

async function follow({ path, signal }) {
  for (let wait = 0; ; wait = 0.5) {
    let job;
    try {
      job = await ask("GET", path, { query: { wait }, signal });
    } catch (error) {
      // The job goes on through a restart of the service, so the page keeps asking.
      const passing = error.code === "unreachable" || error.status === 429 || error.status >= 502;
      if (!wait || !passing) throw error;
      byId("stage").textContent = "Waiting for the service to answer…";
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
      continue;
    }
    byId("job-title").textContent = TITLES[job.status];
    byId("running").hidden = Boolean(job.finished_at);
    if (job.finished_at) return job;
    const stage = `${sentence(job.stage ?? "waiting for a worker")}…`;
    if (byId("stage").textContent !== stage) byId("stage").textContent = stage;
    byId("progress").value = job.progress;
  }
}

async function showResult(hasReport) {
  for (const part of view.querySelectorAll("[data-report]")) part.hidden = !hasReport;
  const atRisk = byId("download-at-risk");
  atRisk.hidden = true;
  if (hasReport) {
    const { segments, summary } = await ask("GET", `${current.path}/segments`, { signal: current.signal });
    atRisk.hidden = !summary.churn.active;
    atRisk.textContent = `Download the ${counted(summary.churn.active, "customer")} at risk`;
    byId("names").replaceChildren(...segments.map(nameField));
    byId("names-saved").textContent = "";
    await showReport();
  } else {
    byId("job-title").textContent = "Customers scored";
  }
  byId("result").hidden = false;
}

function nameField({ key, name }) {
  const input = element("input", { name: key, defaultValue: name, required: true, maxLength: 100 });
  return element("label", {}, `Name of ${key}`, input);
}

async function fetchFile(name, query) {
  return (await send("GET", `${current.path}/${name}`, { query, signal: current.signal })).blob();
}

async function showReport() {
  current.report = await fetchFile("report", { terms: "page" });
  URL.revokeObjectURL(current.address);
  current.address = URL.createObjectURL(current.report);
  // Setting `src` would add a step to the browser's history.
  frame.contentWindow.location.replace(current.address);
}

async function saveNames() {
  byId("names-saved").textContent = "";
  for (const input of byId("names").querySelectorAll("input")) {
    if (input.value === input.defaultValue) continue;
    const segment = await ask("PATCH", `${current.path}/segments/${input.name}`, { json: { name: input.value } });
    input.value = input.defaultValue = segment.name;
  }
  await showReport();
  byId("names-saved").textContent = "Saved.";
}

const fit = new ResizeObserver(([{ target }]) => {
  requestAnimationFrame(() => (frame.height = target.offsetHeight + 2));
});
frame.addEventListener("load", () => {
  if (!current?.report) return;
  frame.hidden = false;
  fit.disconnect();
  fit.observe(frame.contentDocument.body);
});

const download = (file, query, name = file) => async () => save(await fetchFile(file, query), name);
const buttons = {
  cancel: () => send("POST", `${current.path}/cancel`),
  "download-call-list": download("call-list.csv"),
  "download-at-risk": download("assignments.csv", { verdict: "churn", status: "active" }, "customers-at-risk.csv"),
  "download-all": download("assignments.csv"),
  "save-report": () => save(current.report, "report.html"),
  "print-report": () => frame.contentWindow.print(),
};
for (const [id, work] of Object.entries(buttons)) on(byId(id), "click", () => attempt(view, work));
on(byId("names-form"), "submit", () => attempt(view, saveNames));
