// What every page uses. Text only ever enters a page as a text node, so it cannot become markup.
"use strict";

const ROOT = document.body.dataset.root;
const API = `${ROOT}/api/v1`;
const $ = (id) => document.getElementById(id);
const unfinished = (job) => job.status === "queued" || job.status === "running";
const fixed = (digits) => (value) => (value == null ? "" : value.toFixed(digits));
const percent = (value) => (value == null ? "" : `${Math.round(100 * value)}%`);
const chance = (value) => percent(value == null ? null : Math.min(value, 0.99)); // nothing is certain
const when = (time) => (time ? new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "");

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}
const el = (tag, attributes = {}, ...children) => fillElement(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  fillElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const badge = (state) => el("span", { class: `badge ${state}` }, state);

async function call(path, method = "GET", body = undefined, headers = {}) {
  const json = body !== undefined && !(body instanceof FormData);
  const reply = await fetch(API + path, {
    method,
    body: json ? JSON.stringify(body) : body,
    headers: json ? { ...headers, "Content-Type": "application/json" } : headers,
  }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({ detail: `The service answered ${reply.status}.` }));
  throw Object.assign(new Error(problem.detail), { field: problem.field, status: reply.status });
}
const getJson = async (path) => (await call(path)).json();

function complain(message) {
  $("problem").textContent = message ?? "";
  $("problem").hidden = !message;
}
const guarded = (action) => (...values) => action(...values).catch((error) => complain(error.message));

// A column has a title, and `show` or `value` of a row; with `value` it can be sorted.
function drawTable(table, columns, rows, { empty = "Nothing yet.", row = () => ({}), limit = Infinity } = {}) {
  const focused = table.contains(document.activeElement) && document.activeElement.dataset.key;
  const [sorted, direction] = table.order ?? [];
  const value = columns[sorted]?.value;
  const compare = (a, b) =>
    (a == null) - (b == null) || direction * (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
  const ordered = value ? [...rows].sort((a, b) => compare(value(a), value(b))) : rows;
  const heading = (column, k) => {
    const sort = () => {
      table.order = [k, sorted === k ? -direction : column.kind === "number" ? -1 : 1];
      drawTable(table, columns, rows, { empty, row, limit });
    };
    const state = sorted === k && (direction > 0 ? "ascending" : "descending");
    const title = column.value ? el("button", { type: "button", onclick: sort, "data-key": `sort${k}` }, column.title) : column.title;
    return el("th", { scope: "col", class: column.kind, "aria-sort": state, title: column.hint }, title);
  };
  const cell = (column, item) => {
    const content = column.show ? column.show(item) : (column.format ?? ((text) => text))(column.value(item));
    return el("td", { class: column.kind }, content);
  };
  const body = ordered.slice(0, limit).map((item) => el("tr", row(item), columns.map((column) => cell(column, item))));
  table.replaceChildren(
    el("thead", {}, el("tr", {}, columns.map(heading))),
    el("tbody", {}, rows.length ? body : el("tr", {}, el("td", { colspan: columns.length, class: "hint" }, empty))),
  );
  if (focused) [...table.querySelectorAll("[data-key]")].find((each) => each.dataset.key === focused)?.focus();
}

const recent = {
  all() {
    try {
      return JSON.parse(localStorage.getItem(`foldjury${ROOT}`)) ?? [];
    } catch {
      return [];
    }
  },
  // With no name, it forgets the path.
  set(path, name) {
    const others = this.all().filter((entry) => entry.path !== path);
    try {
      localStorage.setItem(`foldjury${ROOT}`, JSON.stringify(name ? [{ path, name, time: Date.now() }, ...others].slice(0, 20) : others));
    } catch {
      // Storage is turned off.
    }
  },
};

function offerDeletion(path, question, before = () => {}) {
  $("delete").onclick = guarded(async () => {
    if (!confirm(question)) return;
    before();
    await call(path, "DELETE");
    recent.set(path);
    location.href = `${ROOT}/`;
  });
}
