"use strict";

const path = `/batches/${$("batch").dataset.id}`;
const COLUMNS = [
  { title: "Query", kind: "wrap", value: (job) => job.name, show: (job) => el("a", { href: `${ROOT}/jobs/${job.id}`, "data-key": job.id }, job.name) },
  { title: "State", value: (job) => job.status, show: (job) => badge(job.status) },
  { title: "Chance right", kind: "number", value: (job) => job.best?.p_correct, format: chance },
  { title: "TM-score", kind: "number", value: (job) => job.best?.predicted_tm, format: fixed(2) },
  { title: "Main template", value: (job) => job.best?.template.split(",")[0] },
  { title: "Verdict", kind: "long", show: (job) => job.verdict ?? job.error },
];
let timer;

async function refresh() {
  clearTimeout(timer);
  timer = setTimeout(guarded(refresh), 10000); // in case this one fails
  const { jobs, counts } = await getJson(`${path}?limit=100000`), busy = jobs.some(unfinished);
  complain(null);
  $("status").textContent = `${counts.done} of ${jobs.length} done${counts.failed ? `, ${counts.failed} failed` : ""}`;
  $("cancel").hidden = !busy;
  drawTable($("jobs"), COLUMNS, jobs);
  clearTimeout(timer);
  if (busy) timer = setTimeout(guarded(refresh), 1000 + 10 * jobs.length);
}

$("cancel").onclick = guarded(async () => (await call(`${path}/cancel`, "POST"), refresh()));
offerDeletion(path, "Delete every job of this batch for good?", () => clearTimeout(timer));
guarded(refresh)();
