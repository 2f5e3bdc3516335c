// How figures, days and the API's values are written. What is not known is a dash.
import { LEFT_OUT } from "./terms.js";

export const VERDICTS = { churn: "Churning", stable: "Stable", neutral: "Neutral", unknown: "No verdict" };
export const STATUSES = { active: "Active", churned: "Has left", lapsed: "Lapsed" };
export const STAGES = {
  new: "New",
  one_time: "Bought once",
  steady: "Steady",
  declining: "Declining",
  overdue: "Overdue",
  cancelling: "Cancelling",
  gone: "Gone",
};

const orDash = (write) => (value) => (value == null ? "–" : write(value));
const withPlaces = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });

export const whole = orDash((value) => Number(value).toLocaleString("en", withPlaces(0)));
export const money = orDash((value) => Number(value).toLocaleString("en", withPlaces(2)));
export const percent = orDash((share) => `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`);
export const day = orDash((iso) => new Date(iso).toLocaleDateString("en-GB", { dateStyle: "medium", timeZone: "UTC" }));
export const moment = (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const tidy = (text) => text.replace(/[\s\p{Cc}]+/gu, " ").trim();
export const listed = (parts, between = ", ") => parts.filter(Boolean).join(between);

const isRanked = (job) => (job.basis ? job.basis === "signals" : Object.keys(job.options.churn.signals).length > 0);

/** Signals give an order, which must not pass for a chance. `job.basis` is that of its segments, if they are kept. */
export const risk = (job, value) => (isRanked(job) ? money(value) : percent(value));

export function riskTitle(job) {
  if (isRanked(job)) return "Warning score";
  const days = job.basis !== "label" && job.options.churn.horizon_days;
  return days ? `Risk in ${days} days` : "Risk of leaving";
}

export function countedInAll({ customers, orders, amount, refunded, first_day, last_day, left_out }) {
  const parts = [
    counted(customers, "customer"),
    orders !== null && counted(orders, "order"),
    amount !== null && `a total of ${money(amount)}${refunded ? ` after refunds of ${money(refunded)}` : ""}`,
    first_day && `from ${first_day} to ${last_day}`,
  ];
  const lost = Object.entries(left_out).map(([why, sum]) => `${money(sum)} ${LEFT_OUT[why]}`);
  return `Counted: ${listed(parts)}.${lost.length ? ` Left out: ${lost.join("; ")}.` : ""}`;
}

/** The end of a job's id, which tells it from others of the same file and day. */
export const mark = (job) => job.id.slice(-5);

export const jobTitle = (job, dataset) => dataset?.name ?? job.series ?? `Job ${mark(job)}`;

export function fileName(job, dataset, what) {
  const source = job.series ?? jobTitle(job, dataset).replace(/\.\w+$/, "");
  return `${source}-${job.options.churn.as_of ?? job.created_at.slice(0, 10)}-${mark(job)}-${what}`;
}
