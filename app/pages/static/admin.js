"use strict";

let cursor = "", next = null;
const bytes = (count) => (count >= 1e9 ? `${(count / 1e9).toFixed(1)} GB` : `${(count / 1e6).toFixed(1)} MB`);

function action(title, subject, route, method, { body, question } = {}) {
  const onclick = guarded(async () => {
    if (question && !confirm(question)) return;
    await call(route, method, body);
    await refresh();
  });
  return el("button", { type: "button", onclick, "aria-label": `${title} ${subject}`, "data-key": route }, title);
}

// A bar for each recent call. A failure is orange, and has a dot above it.
function latencies({ recent }) {
  if (!recent.length) return null;
  const longest = Math.max(...recent.map((each) => each.seconds), 0.001), width = Math.min(6, 120 / recent.length);
  const bars = recent.map(({ seconds, error, time, probe }, k) => {
    const height = Math.max(2, (20 * seconds) / longest), fill = error ? "#d55e00" : "#0b57b0";
    const title = shape("title", {}, `${when(time)}: ${seconds.toFixed(2)} s${probe ? ", a probe" : ""}${error ? `. ${error}` : ""}`);
    return [shape("rect", { x: k * width, y: 26 - height, width: 0.8 * width, height, fill }, title), error && shape("circle", { cx: (k + 0.4) * width, cy: 2, r: 2, fill })];
  });
  const summary = `last ${recent.at(-1).seconds.toFixed(2)} s`;
  return [shape("svg", { width: 120, height: 26, role: "img", "aria-label": `${recent.length} calls, the longest ${longest.toFixed(2)} s` }, bars), el("span", { class: "hint" }, summary)];
}

function serverActions({ name, enabled, remote }) {
  const route = `/admin/servers/${encodeURIComponent(name)}`;
  const question = remote && !enabled && `Let users send their sequences to ${name}, on another machine?`;
  return [action(enabled ? "Disable" : "Enable", name, route, "PUT", { body: { enabled: !enabled }, question }), enabled && action("Probe", name, `${route}/probe`, "POST")];
}

function jobAction({ id, name, status }) {
  if (unfinished({ status })) return action("Cancel", name, `/jobs/${id}/cancel`, "POST");
  return status !== "done" && action("Retry", name, `/admin/jobs/${id}/retry`, "POST");
}

const plain = (title, key, kind) => ({ title, kind, show: (row) => row[key] });
const TABLES = {
  servers: [
    { title: "Server", show: ({ name, remote }) => [name, remote && el("div", { class: "hint" }, "remote")] },
    { title: "State", show: ({ state }) => badge(state) },
    { title: "Success", kind: "number", show: ({ calls, failures }) => calls > 0 && `${percent(1 - failures / calls)} of ${calls}` },
    { title: "Latency", show: latencies },
    { title: "Circuit", show: ({ circuit, enabled }) => enabled && circuit && badge(circuit) },
    plain("Cache hits", "replays", "number"),
    plain("Winners", "wins", "number"),
    { title: "Last error", kind: "long", show: ({ last_error, last_failed }) => last_error && [last_error, el("div", { class: "hint" }, when(last_failed))] },
    { title: "Actions", show: serverActions },
  ],
  jobs: [
    { title: "Job", kind: "wrap", show: ({ id, name }) => el("a", { href: `${ROOT}/jobs/${id}`, "data-key": id }, name || id.slice(0, 8)) },
    plain("Kind", "kind"),
    { title: "State", show: ({ status }) => badge(status) },
    { title: "Submitted", show: ({ created }) => when(created) },
    plain("Error", "error", "long"),
    { title: "Actions", show: jobAction },
  ],
  workers: [
    plain("Host", "host", "wrap"),
    { title: "State", show: ({ alive }) => badge(alive ? "alive" : "dead") },
    { title: "Heartbeat", show: ({ heartbeat }) => new Date(heartbeat).toLocaleTimeString() },
    plain("Library", "library", "wrap"),
    { title: "Setup", hint: "Equal for workers with the same release, library and weights", show: ({ fingerprint }) => fingerprint?.slice(0, 8) ?? "loading" },
  ],
  libraries: [plain("Name", "library"), plain("Chains", "chains", "number"), { title: "Size", kind: "number", show: (row) => bytes(row.bytes) }, plain("Selected", "selected")],
  keys: [
    plain("For", "name", "wrap"),
    { title: "Kind", show: ({ admin }) => (admin ? "admin" : "user") },
    { title: "Made", show: ({ created }) => when(created) },
    { title: "Actions", show: ({ id, name, revoked }) => (revoked ? "revoked" : action("Revoke", name, `/admin/keys/${id}`, "DELETE", { question: `Revoke the key of ${name}?` })) },
  ],
};

async function refresh() {
  const query = new URLSearchParams(Object.entries({ limit: 15, status: $("filter").value, cursor }).filter(([, value]) => value));
  const [overview, page] = await Promise.all([getJson("/admin/overview"), getJson(`/jobs?${query}`)]);
  const { jobs, workers, disk } = overview;
  const figures = {
    Queued: jobs.queued, Running: jobs.running, Done: jobs.done, Failed: jobs.failed, "Live workers": workers.filter(({ alive }) => alive).length,
    Database: bytes(disk.database), "Of it, cache": bytes(disk.cache), "Disk free": bytes(disk.free),
  };
  $("figures").replaceChildren(...Object.entries(figures).map(([title, value]) => el("div", { class: "card" }, el("dt", {}, title), el("dd", {}, value))));
  for (const [name, columns] of Object.entries(TABLES)) drawTable($(name), columns, name === "jobs" ? page.jobs : overview[name], { empty: "None." });
  next = page.next;
  [$("older").disabled, $("newest").disabled] = [!next, !cursor];
  complain(null);
}

const turnTo = (place) => guarded(() => ((cursor = place()), refresh()));
$("older").onclick = turnTo(() => next);
$("newest").onclick = $("filter").onchange = turnTo(() => "");
$("new-key").onsubmit = guarded(async (event) => {
  event.preventDefault();
  const { key } = await (await call("/admin/keys", "POST", { name: $("key-name").value })).json();
  $("secret").replaceChildren("Copy it now; it cannot be shown again: ", el("code", {}, key));
  event.target.reset();
  await refresh();
});
guarded(refresh)();
setInterval(() => document.hidden || guarded(refresh)(), 3000);
