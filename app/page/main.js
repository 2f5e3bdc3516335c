// The key and the address decide the screen. Each screen is made anew for its address, and owns
// what it loads. Only the draft of the next job outlives its screen.
import { get, key } from "./api.js";
import { Campaign, Campaigns } from "./campaigns.js";
import { Job } from "./job.js";
import { Jobs } from "./jobs.js";
import { AllSeries, Series } from "./series.js";
import { Start } from "./start.js";
import { Field, html, Loaded, MayWrite, Problem, Screen, submitting, to, useLayoutEffect, useLoad, useState } from "./ui.js";
import { Uploads } from "./uploads.js";
import { render } from "./vendor/preact.js";

const SECTIONS = new Map([
  ["", { title: "New job", List: Start }],
  ["jobs", { title: "Jobs", List: Jobs, One: Job }],
  ["series", { title: "Series", List: AllSeries, One: Series }],
  ["campaigns", { title: "Campaigns", List: Campaigns, One: Campaign }],
  ["uploads", { title: "Uploads", List: Uploads }],
]);

function steps() {
  try {
    return location.hash.slice(2).split("/").map(decodeURIComponent);
  } catch {
    return [""];
  }
}

// Reloading also drops whatever the key had fetched.
function forget() {
  sessionStorage.clear();
  location.reload();
}

const focus = (input) => input && setTimeout(() => input.focus());

const SignIn = ({ refusal, onKey }) => html`
  <div class="narrow">
    <${Screen} title="Who belongs together, and who is leaving?">
      <form class="card" onSubmit=${submitting((fields) => onKey(fields.key.trim()))}>
        <${Field} label="API key" hint=${html`<code>kinfold serve</code> shows a key when it first starts, and <code>kinfold keys create</code> makes another. It is kept until you close this tab.`}>
          <input name="key" type="password" required pattern="\\s*[!-~]+\\s*" autocomplete="off" ref=${focus} />
        <//>
        <${Problem} error=${refusal} />
        <button class="primary">Continue</button>
      </form>
    <//>
  </div>`;

function App() {
  const [[place, id, ...rest], setSteps] = useState(steps);
  const [refusal, setRefusal] = useState();
  const caller = useLoad(async (signal) => key.get() && get("page/key", {}, signal));
  useLayoutEffect(() => {
    addEventListener("hashchange", () => setSteps(steps()));
    addEventListener("keyrefused", ({ detail }) => {
      key.forget();
      setRefusal(detail);
    });
  }, []);
  function signIn(given) {
    key.set(given);
    setRefusal(null);
    caller.reload();
  }

  const isIn = key.get() && caller.data && !caller.isLoading;
  const mayWrite = isIn && !caller.data.read_only;
  const open = [...SECTIONS].filter(([name]) => isIn && (name || mayWrite));
  const [here, { List, One } = {}] = open.find(([name]) => name === place) ?? open[0] ?? [];
  const Shown = (id && One) || List;
  return html`
    <header>
      <a class="brand" href="#/"><img src="page/icon.svg" alt="" width="22" height="22" /> kinfold</a>
      <nav aria-label="Sections">
        ${open.map(([name, { title }]) => html`<a href=${to(name)} aria-current=${name === here ? "page" : null}>${title}</a>`)}
      </nav>
      <div class="aside">
        ${isIn && !mayWrite && html`<span class="badge">Read-only key</span>`}
        <a href="docs">API</a>
        ${key.get() && html`<button type="button" class="link" onClick=${forget}>Forget key</button>`}
      </div>
    </header>
    <main>
      ${key.get()
        ? html`
          <${MayWrite.Provider} value=${mayWrite}>
            ${isIn ? html`<${Shown} key=${to(here, id)} id=${id} steps=${rest} />` : html`<${Loaded} from=${{ ...caller, data: undefined }} />`}
          <//>`
        : html`<${SignIn} refusal=${refusal} onKey=${signIn} />`}
    </main>`;
}

// A file dropped beside its place would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
render(html`<${App} />`, document.body);
