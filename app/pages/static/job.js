"use strict";

const path = `/jobs/${$("job").dataset.id}`;
const POOL_FILES = /^(matrix\.tsv|casp\d\.qa)$/, COMMON_FILES = /^(models\.zip|report\.html|ranking\.tsv|result\.json)$/;
let job, shown;

const remote = {
  text: async (name) => (await call(`${path}/files/${name}?provisional=true`)).text(),
  link(name, { pool, summary }) {
    // The first release's predictions have the common files only.
    const present = COMMON_FILES.test(name) || (pool ? POOL_FILES.test(name) : summary.secondary && !POOL_FILES.test(name));
    const whole = /zip|html|bundle/.test(name);
    return present && !(whole && job.provisional) ? { href: API + path + (whole ? `/${name}` : `/files/${name}?provisional=true`) } : null;
  },
  model: ({ rank }, form, kind) => ({ href: `${API}${path}/models/${rank}.${kind}?provisional=true${form ? `&form=${form}` : ""}` }),
};
const page = new ResultPage(remote);

async function update(state) {
  job = state;
  const servers = Object.entries(job.servers).map(([name, server]) => ({ name, ...server }));
  const ended = servers.filter((server) => !unfinished(server));
  Object.assign($("status"), { textContent: job.status, className: `badge ${job.status}` });
  $("cancel").hidden = $("progress").querySelector("progress").hidden = !unfinished(job);
  $("provisional").hidden = !(job.provisional && unfinished(job));
  $("progress").hidden = !servers.length && !unfinished(job);
  $("servers").parentElement.hidden = !servers.length;
  // Folding and ranking take about as long as three servers.
  if (servers.length) $("progress").querySelector("progress").value = ended.length / (servers.length + 3);
  const columns = [
    { title: "Server", show: ({ name, remote }) => name + (remote ? " (remote)" : "") },
    { title: "State", show: ({ status }) => badge(status) },
    { title: "Hits", kind: "number", show: ({ hits }) => hits },
    { title: "Seconds", kind: "number", show: ({ seconds, cached }) => (cached ? "replayed" : fixed(2)(seconds)) },
    { title: "Error", kind: "long", show: ({ error }) => error },
  ];
  drawTable($("servers"), columns, servers);
  const sent = job.sent_to.length ? ` The sequence was sent to ${job.sent_to.join(", ")}.` : "";
  complain(job.status === "failed" ? `The job failed: ${job.error}.${sent}` : job.status === "cancelled" ? `The job was cancelled.${sent}` : null);
  const version = job.status === "done" ? "done" : job.provisional && unfinished(job) ? JSON.stringify([job.best, job.missing]) : null;
  if (!version) $("result").hidden = true;
  else if (version !== shown) {
    shown = version;
    await page.load();
  }
}

const events = new EventSource(`${API}${path}/events`);
events.onmessage = guarded(async ({ data }) => {
  const state = JSON.parse(data);
  if (!unfinished(state)) events.close();
  await update(state);
});
events.addEventListener("deleted", () => (events.close(), complain("The job was deleted.")));
events.onerror = () => {
  complain("The connection to the service was lost. The job is safe, and this page keeps trying.");
  if (events.readyState === EventSource.CLOSED) setTimeout(() => location.reload(), 10000);
};

$("cancel").onclick = guarded(async () => update(await (await call(`${path}/cancel`, "POST")).json()));
$("copy").hidden = !navigator.clipboard;
$("copy").onclick = guarded(async () => {
  await navigator.clipboard.writeText(location.href);
  $("copy").textContent = "Link copied";
});
offerDeletion(path, "Delete this job and its results for good?", () => events.close());
