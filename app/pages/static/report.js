"use strict";

const packed = JSON.parse($("files").textContent);

function unpacked(name) {
  const bytes = Uint8Array.from(atob(packed[name]), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function link(name) {
  const save = async () => el("a", { href: URL.createObjectURL(await unpacked(name).blob()), download: name.replace("/", "_") }).click();
  return name in packed ? { href: `#${name}`, onclick: () => (save(), false) } : null;
}

const embedded = {
  text: (name) => unpacked(name).text(),
  link,
  model: ({ rank }, form, kind) => (form === "full" ? null : link(modelFile(rank, form ?? "model", kind))),
};
guarded(() => new ResultPage(embedded).load())();
