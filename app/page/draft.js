// The next job: its files, and what was chosen for it. It outlasts a reload.
import { ask, filled, get, getIfKept, randomId, send } from "./api.js";
import { useLayoutEffect, useState } from "./ui.js";

const STORED = "kinfold-draft";
// `uses` are by file and column. `series` is null for none, and blank while a new one has no name.
const BLANK = { files: [], uses: {}, options: {}, series: null, isNewSeries: false };

let draft = { ...BLANK, ...JSON.parse(sessionStorage.getItem(STORED)) };
let show = null;
let reads = Promise.resolve();
// By dataset, the files of this tab's jobs, which can still be read in another way.
const submitted = new Map();

export function useDraft() {
  const [, setDraft] = useState();
  useLayoutEffect(() => {
    show = setDraft;
    return () => (show = null);
  }, []);
  return draft;
}

export function change(fields) {
  draft = { ...draft, ...fields };
  const files = draft.files.filter((it) => it.dataset).map((it) => ({ ...it, content: null, lastRead: null }));
  sessionStorage.setItem(STORED, JSON.stringify({ ...draft, files }));
  show?.(draft);
}

export const choose = (fields) => change({ options: { ...draft.options, ...fields } });

export const chooseChurn = (fields) => choose({ churn: filled({ ...draft.options.churn, ...fields }) });

/** The latest pick comes last, where it wins over an earlier one of the same part. */
export function pick(file, column, use) {
  const { [column.name]: _, ...others } = draft.uses[file.key] ?? {};
  change({ uses: { ...draft.uses, [file.key]: { ...others, [column.name]: use } } });
  if ([use, column.use].includes("churn")) chooseChurn({ positive: null });
}

/** Without those whose rows a later file's dataset holds too. */
export const standing = (files) => files.filter((it) => !it.dataset || !files.some((other) => other.appendTo === it.dataset.id));

/** What the service previews, or null until every file is read. */
export function formOf({ files, uses, options }, series) {
  const own = standing(files);
  if (own.some((it) => !it.dataset)) return null;
  const products = own.find((it) => it.dataset.kind === "products");
  const [main, ...related] = own.filter((it) => it !== products).map((it) => it.dataset.id);
  if (!main) return null;
  const { positive, ...churn } = options.churn ?? {};
  return {
    ...options,
    churn: positive?.length === 0 ? churn : options.churn,
    dataset_id: main,
    related_dataset_ids: related,
    products_dataset_id: products?.dataset.id,
    series,
    uses: Object.fromEntries(own.map((it) => [it.dataset.id, uses[it.key] ?? {}])),
  };
}

const columnNames = (dataset) => dataset.columns.map((it) => it.name).sort().join("\n");

export const haveSameColumns = (one, other) => columnNames(one) === columnNames(other);

/** Failing to tidy up only leaves the upload to expire. */
const discard = ({ dataset, isKept }) => dataset && !isKept && send("DELETE", `datasets/${dataset.id}`).catch(() => {});

const replace = (file, next) => change({ files: draft.files.map((it) => (it === file ? next : it)) });

/** Files are read one by one. The answer for a file that has been changed or removed is dropped. */
function read(file) {
  reads = reads.then(async () => {
    if (!draft.files.includes(file)) return;
    const query = { name: file.name, append_to: file.appendTo, ...file.reading };
    const next = await ask("POST", "datasets", { query, body: file.content }).then(
      (dataset) => ({ ...file, dataset }),
      (refusal) => ({ ...file, refusal }),
    );
    if (!draft.files.includes(file)) return discard(next);
    // Files with the same columns, such as one for each month, are parts of one table.
    const isTwin = (it) => it.dataset && haveSameColumns(it.dataset, next.dataset);
    const twin = next.dataset && file.appendTo === undefined && standing(draft.files).findLast(isTwin);
    replace(file, next);
    if (twin) readAgain(next, { appendTo: twin.dataset.id });
  });
}

export function readAgain(file, fields) {
  const next = { ...file, ...fields, lastRead: file.dataset ?? file.lastRead, dataset: null, refusal: null, isKept: false };
  discard(file);
  replace(file, next);
  read(next);
}

export function addFiles(contents) {
  const added = [...contents].map((content) => ({ key: randomId(), name: content.name, content, reading: {} }));
  change({ files: [...draft.files, ...added] });
  added.forEach(read);
}

const has = (file, name) => file.dataset?.columns.some((it) => it.name === name);

export function removeFile(file) {
  discard(file);
  const files = draft.files.filter((it) => it !== file);
  // The options of an earlier job may name what only this file had.
  const { related, columns = {}, ...options } = draft.options;
  const isGone = (name) => has(file, name) && !files.some((it) => has(it, name));
  const kept = Object.entries(columns).filter(([, it]) => !isGone(it)).map(([part, it]) => [part, it?.filter?.((name) => !isGone(name)) ?? it]);
  change(files.length ? { files, options: { ...options, columns: Object.fromEntries(kept) } } : { files, uses: {}, options: {} });
}

/** A job may have the datasets from now on, even if its answer never comes. */
export function keepFiles() {
  change({ files: draft.files.map((it) => ({ ...it, isKept: true })) });
  for (const file of draft.files) submitted.set(file.dataset.id, file);
}

export function startOver(fields = {}) {
  draft.files.forEach(discard);
  change({ ...BLANK, ...fields });
}

/** Once its job exists, unless other files have taken their place. */
export function finish(request) {
  if (draft.files.some((it) => it.dataset?.id === request.dataset_id)) startOver();
}

export const fileOf = (dataset) =>
  submitted.get(dataset.id) ?? { key: randomId(), name: dataset.name ?? dataset.id, reading: {}, dataset, isKept: true };

/** The draft that a job was submitted from, without the uploads that are gone. */
export async function draftOf(job) {
  const { dataset_id, related_dataset_ids, products_dataset_id, series, ...options } = await get(`page/jobs/${job.id}/request`);
  const ids = [dataset_id, ...related_dataset_ids, products_dataset_id].filter(Boolean);
  const datasets = await Promise.all(ids.map((id) => getIfKept(`datasets/${id}`)));
  if (datasets.includes(null)) throw new Error("An upload of this job has been deleted. Start a new job with the file.");
  return { files: datasets.map(fileOf), options, series };
}
