// The draft's files: where they are dropped, and how each was read.
import { addFiles, haveSameColumns, readAgain, removeFile, standing } from "./draft.js";
import { Field, html, Notes, Problem, Select, useLayoutEffect, useRef, useState } from "./ui.js";
import { counted, day, listed, moment, whole } from "./words.js";

const KINDS = { features: "A customer", subscriptions: "A subscription or invoice", transactions: "A purchase", products: "A product" };
const ROLES = { main: "Main file", related: "Related file", products: "Product file" };
const DELIMITERS = { ",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space" };
const ENCODINGS = { cp1250: "Central European", cp1251: "Cyrillic", cp1252: "Western European", gb18030: "Chinese", shift_jis: "Japanese", mac_roman: "Old Macintosh" };
const READING = {
  kind: { label: "One row is", choices: KINDS },
  date_format: { label: "Date format", choices: { dmy: "Day, month, year", mdy: "Month, day, year", ymd: "Year, month, day" } },
  decimal: { label: "Decimal mark", choices: { ".": "Point: 1,234.5", ",": "Comma: 1.234,5" } },
  delimiter: { label: "Delimiter" },
  encoding: { label: "Encoding", list: "encodings" },
  header_row: { label: "Line of the column names", type: "number", min: 1 },
  sheet: { label: "Sheet" },
  shifted_rows: { label: "Rows with shifted cells", choices: { skip: "Leave them out" }, unset: "Refuse the file" },
};
const ASKS_FOR = {
  ambiguous_date_format: "date_format",
  ambiguous_decimal: "decimal",
  encoding_needed: "encoding",
  binary_file: "encoding",
  unknown_encoding: "encoding",
  invalid_delimiter: "delimiter",
  one_column: "delimiter",
  invalid_header_row: "header_row",
  no_header: "header_row",
  shifted_rows: "shifted_rows",
  unknown_sheet: "sheet",
};
const DATE_PARTS = { Y: "year", y: "year", m: "month", b: "month", B: "month", d: "day" };

const dateOrder = (pattern) => listed([...pattern.matchAll(/%-?(\w)/g)].map(([, part]) => DATE_PARTS[part])) || pattern;

/** What each of the reading's fields stood for. */
function asRead({ kind, reading, columns }) {
  const among = (part, words) => listed([...new Set(columns.filter((it) => it[part]).map((it) => words(it[part])))], "; ");
  return {
    ...reading,
    kind: KINDS[kind],
    delimiter: DELIMITERS[reading.delimiter] ?? reading.delimiter,
    date_format: among("date_format", (it) => READING.date_format.choices[it] ?? dateOrder(it)),
    decimal: among("decimal", (it) => READING.decimal.choices[it]),
  };
}

/** A change reads the file again at once, so that no field shows what the job would not use. */
function Reading({ file, wanted }) {
  const part = useRef();
  useLayoutEffect(() => {
    if (!wanted) return;
    part.current.open = true;
    part.current.querySelector(`[name=${wanted}]`).focus();
  }, [wanted, file.refusal]);
  const found = file.dataset ? asRead(file.dataset) : {};
  const set = (name, value) => value === (file.reading[name] ?? "") || readAgain(file, { reading: { ...file.reading, [name]: value } });
  function control(name, { label, choices, unset, ...rest }) {
    const inferred = unset ?? ((!file.reading[name] && found[name]) || "Inferred");
    const shared = { name, disabled: !file.content };
    return choices
      ? html`<${Select} ...${shared} value=${file.reading[name]} options=${[["", inferred], ...Object.entries(choices)]} onPick=${(it) => set(name, it)} />`
      : html`<input ...${shared} ...${rest} defaultValue=${file.reading[name]} placeholder=${inferred} onChange=${(event) => set(name, event.target.value)} />`;
  }
  const summary = [found.format?.toUpperCase(), found.sheet && `sheet ${found.sheet}`, found.encoding, found.date_format && `dates as ${found.date_format.toLowerCase()}`];
  return html`
    <details ref=${part}>
      <summary>How the file is read${file.dataset && `: ${listed(summary, " · ")}`}</summary>
      ${!file.content && html`<p class="hint">To read it another way, remove it and choose the file again.</p>`}
      <div class="fields">
        ${Object.entries(READING).map(([name, field]) => html`<${Field} label=${field.label}>${control(name, field)}<//>`)}
      </div>
    </details>`;
}

function Appending({ file, uploads, lastRun }) {
  const { appendTo } = file;
  const dataset = file.dataset ?? file.lastRead;
  const fits = (it) => haveSameColumns(it, dataset) || (it.id === lastRun?.dataset_id && it.kind === dataset.kind);
  const offered = uploads.filter((it) => dataset && (it.id === appendTo || fits(it)));
  if (!file.content || !offered.length) return null;
  const [before, now] = [lastRun?.metrics.totals, dataset?.totals];
  const isLater = !appendTo && dataset?.kind === "transactions" && before?.last_day && now?.first_day > before.first_day;
  const options = offered.map((it) => [it.id, `${it.name ?? it.id} (${counted(it.rows, "row")}, ${moment(it.created_at)})`]);
  return html`
    <${Field} label="Append to an earlier upload" hint="Rows that are in both count once.">
      <${Select} value=${appendTo} options=${[["", "No: use this file alone"], ...options]} onPick=${(it) => readAgain(file, { appendTo: it })} />
    <//>
    ${isLater && html`<p class="note">This file begins on ${day(now.first_day)}, and the series’ last one on ${day(before.first_day)}. Append it, unless it holds the whole history.</p>`}`;
}

/** `link` says how a related file is read. */
function status({ dataset, refusal }, link) {
  if (!dataset) return refusal ? "Not read." : "Reading…";
  const { rows, kind, appended } = dataset;
  const joined = appended && ` Appended: ${whole(appended.added)} new, ${whole(appended.updated)} updated, ${whole(appended.unchanged)} already there.`;
  const matched = link?.matched_customers != null && ` It has rows for ${counted(link.matched_customers, "customer")} of the main file.`;
  const row = link?.kind === "events" ? "an event" : KINDS[kind].toLowerCase();
  return `${counted(rows, "row")}. One row is ${row}.${joined || ""}${matched || ""}`;
}

function File({ file, isStanding, preview, onRemove, ...appending }) {
  const table = preview?.tables.find((it) => it.dataset_id === file.dataset?.id);
  const isUnclear = table && file.dataset.columns.some((it) => it.needs && it.name === preview.refusal?.column);
  const wanted = ASKS_FOR[(file.refusal ?? (isUnclear && preview.refusal))?.code];
  const warnings = (isStanding && (table ?? file.dataset)?.warnings) || [];
  const link = preview?.options.related[preview.request.related_dataset_ids.indexOf(file.dataset?.id)];
  return html`
    <section class="card file" aria-label=${file.name}>
      <div class="line">
        <h3>${file.name} ${table && preview.tables.length > 1 && html`<span class="badge">${ROLES[table.role]}</span>`}</h3>
        <button type="button" class="quiet" aria-label=${`Remove ${file.name}`} onClick=${onRemove} hidden=${!isStanding}>Remove</button>
      </div>
      <p role="status">${isStanding ? status(file, link) : "Its rows are joined with those of a later file."}</p>
      <${Problem} error=${file.refusal} retry=${file.refusal?.isPassing && (() => readAgain(file))} />
      <${Notes} notices=${warnings} />
      ${isStanding && html`<${Appending} file=${file} ...${appending} /><${Reading} file=${file} wanted=${wanted} />`}
    </section>`;
}

export function Files({ files, uploads, ...rest }) {
  const [isOver, setOver] = useState(false);
  const input = useRef();
  function chosen({ target }) {
    addFiles(target.files);
    target.value = ""; // so that the same file, once mended, can be chosen again
  }
  function dropped({ dataTransfer }) {
    setOver(false);
    addFiles(dataTransfer.files);
  }
  function remove(file) {
    removeFile(file);
    input.current.focus();
  }
  const own = files.map((it) => it.dataset).filter(Boolean);
  const earlier = (file) => [
    ...files.slice(0, files.indexOf(file)).map((it) => it.dataset).filter(Boolean),
    ...uploads.filter((it) => !own.some(({ id }) => id === it.id)),
  ];
  return html`
    <label class="drop ${isOver && "over"} ${files.length && "small"}" onDragOver=${() => setOver(true)} onDragLeave=${() => setOver(false)} onDrop=${dropped}>
      <b>${files.length ? "Add more files" : "Drop your files here, or choose them"}</b>
      <span class="hint">${files.length ? "Products, tickets, logins or further months" : "CSV, Excel, Parquet or JSON"}</span>
      <input type="file" multiple ref=${input} onChange=${chosen} />
    </label>
    ${files.map((file) => html`
      <${File} key=${file.key} file=${file} isStanding=${standing(files).includes(file)} uploads=${earlier(file)} onRemove=${() => remove(file)} ...${rest} />`)}
    <datalist id="encodings">${Object.entries(ENCODINGS).map(([value, words]) => html`<option value=${value}>${words}</option>`)}</datalist>`;
}
