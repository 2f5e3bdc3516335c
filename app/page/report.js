// The report, in a shadow tree: it keeps its own styles, and unlike a frame it prints page by page.
import { send } from "./api.js";
import { Action, html, Loaded, useLayoutEffect, useLoad, useRef } from "./ui.js";

const IN_PAGE_TERMS = { terms: "page" };

function Document({ source }) {
  const host = useRef();
  useLayoutEffect(() => {
    // The service has escaped the user's text, and the page's policy runs no inline script.
    const report = new DOMParser().parseFromString(source, "text/html");
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(report.querySelector("style").textContent.replaceAll(":root", ":host"));
    const root = host.current.shadowRoot ?? host.current.attachShadow({ mode: "open" });
    root.adoptedStyleSheets = [sheet];
    root.replaceChildren(report.body);
  }, [source]);
  // The address belongs to the page, so a link within the report only scrolls.
  function jump(event) {
    const link = event.composedPath().find((it) => it.matches?.("a[href^='#']"));
    if (!link) return;
    event.preventDefault();
    host.current.shadowRoot.getElementById(link.getAttribute("href").slice(1))?.scrollIntoView();
  }
  return html`<div id="report" ref=${host} onClick=${jump} />`;
}

export function Report({ job, save }) {
  const report = useLoad(async (signal) => (await send("GET", `jobs/${job.id}/report`, { query: IN_PAGE_TERMS, signal })).text());
  return html`
    <div class="actions bar">
      <${Action} work=${save("report", IN_PAGE_TERMS, "report.html")}>Save the report<//>
      <button type="button" onClick=${() => print()}>Print</button>
      <${Action} work=${save("assignments.csv", {}, "all-customers.csv")}>Download all customers<//>
    </div>
    <${Loaded} from=${report}>${(source) => html`<${Document} source=${source} />`}<//>`;
}
