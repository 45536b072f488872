"use strict";

const form = $("form");
const mode = () => form.elements.mode.value;
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// The route, and either its JSON or its form's fields.
function request() {
  if (mode() === "replay") return { path: "/jobs/replay", fields: [...$("bundle").files].map((file) => ["bundle", file]), needs: "bundle" };
  if (mode() === "rank") {
    const files = [...$("files").files];
    const name = files.length === 1 ? files[0].name : `${files.length} models`;
    const options = [["name", name.slice(0, 200)], ["sequence", $("sequence").value.trim()], ["classic", $("classic").checked && "true"]];
    return { path: "/jobs/upload", fields: [...files.map((file) => ["files", file]), ...options.filter(([, value]) => value)], needs: "files" };
  }
  const json = { sequences: $("sequences").value };
  const boxes = [...form.querySelectorAll("[name=server]")];
  // The servers are always named, so that what runs is what the page shows.
  json.servers = boxes.filter((box) => box.checked).map((box) => box.value);
  if ($("network").selectedIndex) json.network = $("network").value;
  if ($("exclude").value.trim()) json.exclude = $("exclude").value.split(/[\s,;]+/).filter(Boolean);
  for (const flag of ["alignment", "whole"]) if ($(flag).checked) json[flag] = true;
  return { path: "/batches", json };
}

function refresh() {
  for (const part of form.querySelectorAll("[data-mode]")) part.hidden = part.dataset.mode !== mode();
  const { path, json, fields } = request();
  const lines = [`curl ${quoted(location.origin + API + path)}`];
  if (!$("key").parentElement.hidden) lines.push('-H "Authorization: Bearer $FOLDJURY_KEY"');
  if (json) lines.push("-H 'Content-Type: application/json'", `-d ${quoted(JSON.stringify(json))}`);
  for (const [name, value] of fields ?? []) {
    lines.push(value instanceof File ? `-F ${quoted(`${name}=@${JSON.stringify(value.name)}`)}` : `--form-string ${quoted(`${name}=${value}`)}`);
  }
  const command = lines.join(" \\\n  ");
  $("curl").textContent = command.length < 20000 ? command : "This input is too long for a command line: use foldjury submit.";
}

function showError(field, message) {
  const name = field && $(`${field}-error`) ? field : "form";
  $(`${name}-error`).textContent = message[0].toUpperCase() + message.slice(1);
  if (name === "form") return;
  $(name).closest("details")?.setAttribute("open", "");
  $(name).parentElement.hidden = false;
  $(name).setAttribute("aria-invalid", "true");
  $(name).focus();
}

form.onsubmit = async (event) => {
  event.preventDefault();
  for (const error of form.querySelectorAll(".error")) error.textContent = "";
  for (const field of form.querySelectorAll("[aria-invalid]")) field.removeAttribute("aria-invalid");
  const { path, json, fields, needs } = request();
  if (needs && !$(needs).files.length) return showError(needs, "choose a file");
  if (json && !json.sequences.trim()) return showError("sequences", "paste a sequence, or choose a file");
  const key = $("key").value.trim();
  if (/[^!-~]/.test(key)) return showError("key", "that is not an API key");
  const data = new FormData();
  for (const field of fields ?? []) data.append(...field);
  $("submit").disabled = true;
  try {
    const made = await (await call(path, "POST", json ?? data, key ? { Authorization: `Bearer ${key}` } : {})).json();
    const [first, ...others] = made.jobs ?? [made];
    const page = others.length ? `/batches/${made.id}` : `/jobs/${first.id}`;
    recent.set(page, others.length ? `${first.name} and ${others.length} more` : first.name);
    location.href = ROOT + page;
  } catch (error) {
    showError(error.status === 401 ? "key" : error.field, error.message);
  } finally {
    $("submit").disabled = false;
  }
};

$("example").onclick = () => {
  $("sequences").value = `>ubiquitin\n${form.dataset.example}\n`;
  refresh();
};
$("file").onchange = async () => {
  const [file] = $("file").files;
  if (!file) return;
  if (file.size > 45e6) return showError("sequences", "that file is over 45 MB");
  $("sequences").value = await file.text();
  $("alignment").checked = /\.(a3m|a2m|afa)$/i.test(file.name);
  refresh();
};
form.oninput = refresh;
window.onpageshow = () => {
  refresh();
  const entries = recent.all().map(({ path, name, time }) => el("li", {}, el("a", { href: ROOT + path }, name), el("div", { class: "hint" }, when(time))));
  $("recent").replaceChildren(...entries);
  $("no-recent").hidden = entries.length > 0;
};
