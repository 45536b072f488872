// The result of a prediction or of a pool, on a job's page or in a report.
"use strict";

const FIRST_ROWS = 200;
const modelFile = (rank, stem = "model", kind = "pdb") => `${stem}_${String(rank).padStart(2, "0")}.${kind}`;
const DOWNLOADS = {
  "models.zip": "Everything (zip)",
  "report.html": "This page (HTML)",
  "ranking.tsv": "Ranking (TSV)",
  "result.json": "Result (JSON)",
  "models.ts": "Top five (CASP TS)",
  "alignments.fasta": "Alignments (FASTA)",
  "alignments.pir": "Alignments (PIR)",
  "secondary.ss2": "Secondary structure (ss2)",
  "secondary.fasta": "Secondary structure (FASTA)",
  bundle: "Replay bundle",
  "matrix.tsv": "Similarities (TSV)",
  "casp1.qa": "CASP QA 1",
  "casp2.qa": "CASP QA 2",
};

function alignmentText(hit, width) {
  const blocks = [];
  let [i, j] = [hit.query_start, hit.template_start];
  for (let start = 0; start < hit.query_alignment.length; start += width) {
    const [top, bottom] = [hit.query_alignment, hit.template_alignment].map((row) => row.slice(start, start + width));
    const marks = [...top].map((letter, k) => (letter === bottom[k] ? "|" : " ")).join("");
    blocks.push(`Q ${String(i).padStart(4)} ${top}\n       ${marks}\nT ${String(j).padStart(4)} ${bottom}`);
    i += top.replaceAll("-", "").length;
    j += bottom.replaceAll("-", "").length;
  }
  return blocks.join("\n\n");
}

function poolVerdict({ models }) {
  const [{ model, score, p_correct, cluster_size }] = models, group = `${cluster_size} of the ${models.length} models are in its cluster`;
  if (p_correct == null) return { verdict: `${model} agrees best with the others (consensus ${score.toFixed(2)} of 1); ${group}. Agreement is no proof of being right.` };
  const lead = p_correct >= 0.5 ? `${model} is the best model` : `No model is reliable. The best is ${model}`;
  return { verdict: `${lead} (expected TM-score ${score.toFixed(2)}; chance of the right fold ${chance(p_correct)}); ${group}.`, reliable: p_correct >= 0.5 };
}

// `source` has the files: text(name); link(name), the attributes of a link to it, or null; and model(rank, form, kind).
class ResultPage {
  constructor(source) {
    Object.assign(this, { source, overlaid: new Set(), limit: FIRST_ROWS, turn: 0 });
    $("show-template").onchange = $("show-sides").onchange = guarded(() => this.drawModels());
    $("more").onclick = () => ((this.limit = Infinity), this.drawRanking());
  }

  async load() {
    const summary = (this.summary = JSON.parse(await this.source.text("result.json")));
    const { models, provenance } = summary;
    this.pool = "clusters" in summary;
    this.overlaid.clear();
    $("result").hidden = false;
    this.drawVerdict();
    for (const part of $("result").querySelectorAll(":scope > :not(#verdict)")) part.hidden = !models.length;
    if (!models.length) return;
    $("alignments").hidden = $("show-template").parentElement.hidden = this.pool;
    this.drawDomains();
    $("downloads").replaceChildren(...Object.entries(DOWNLOADS).flatMap(([name, title]) => this.button(this.source.link(name, this), title)));
    const facts = [`Foldjury ${provenance.foldjury}`, provenance.library && `library ${provenance.library}`, provenance.network && `network ${provenance.network}`];
    $("provenance").textContent = facts.filter(Boolean).join(" · ");
    const flags = (summary.flags ?? []).map(({ kind, start, end }) => `${kind} ${start}-${end}`);
    $("flags").textContent = (summary.secondary ? "Rounded bars are helices and arrows are strands. " : "") + (flags.length ? `Flagged: ${flags.join("; ")}.` : "");
    const ranks = models.map((model) => model.rank);
    this.map = summary.similarity ? { ranks, similarity: summary.similarity } : summary.map;
    $("similarity").hidden = !this.map;
    this.viewer ??= new Viewer($("viewer"));
    window.onresize = () => drawTracks($("tracks"), summary, this.chosen, this.choose);
    await this.choose(models[0]);
  }

  button(attributes, title) {
    return attributes ? [el("a", { class: "button", ...attributes }, title)] : [];
  }

  drawVerdict() {
    const { summary } = this, { verdict, reliable } = this.pool ? poolVerdict(summary) : summary;
    const sent = summary.provenance.sent_to?.length ? [`The sequence was sent to ${summary.provenance.sent_to.join(", ")}.`] : [];
    const missing = Object.entries(summary.missing ?? {}).map(([name, cause]) => `Without ${name}: ${cause}`);
    const skipped = (summary.skipped ?? []).slice(0, 20).map(({ file, cause }) => `Skipped ${file}: ${cause}`);
    const notes = [...sent, ...missing, ...summary.notes, ...skipped].map((note) => el("li", {}, note));
    $("verdict").className = `verdict ${reliable == null ? "" : reliable ? "good" : "bad"}`;
    $("verdict").replaceChildren(el("p", {}, verdict ?? "Read the first model's chance of being right before you use it."), ...(notes.length ? [el("ul", {}, notes)] : []));
  }

  drawDomains() {
    const domains = this.summary.domains ?? [];
    const item = ({ start, end, verdict, models }, k) => {
      const name = `domain_${k + 1}/${modelFile(1)}`, key = { file: name, title: `Domain ${k + 1}` };
      const box = el("label", { class: "check" }, el("input", { type: "checkbox", onchange: () => this.toggle(key) }), " Overlay its own best model");
      const links = [this.button(this.source.link(name, this), "PDB"), this.button(this.source.link(`domain_${k + 1}/ranking.tsv`, this), "Ranking")];
      const template = models[0]?.template && ` Main template: ${models[0].template.split(",")[0]}.`;
      return el("li", {}, el("strong", {}, `Domain ${k + 1}, residues ${start}-${end}. `), verdict, template, models.length > 0 && el("div", { class: "buttons" }, box, links));
    };
    $("domains").hidden = !domains.length;
    $("domains").lastElementChild.replaceChildren(...domains.map(item));
  }

  toggle = guarded(async (model) => {
    if (!this.overlaid.delete(model)) this.overlaid.add(model);
    await this.drawModels();
  });

  choose = guarded(async (model) => {
    this.chosen = model;
    $("viewer-title").textContent = `Model ${model.rank}${this.pool ? `: ${model.model}` : ""}`;
    $("why").textContent = model.why ?? "";
    const threaded = model.form !== "full" && !this.pool, link = (form, kind) => this.source.model(model, form, kind, this);
    const links = [[link(null, "pdb"), "PDB"], [link(null, "cif"), this.pool ? "mmCIF" : "ModelCIF"]];
    if (!this.pool && (threaded || model.server !== "fold")) links.push(threaded ? [link("full", "pdb"), "All atoms"] : [link("threaded", "pdb"), "As threaded"]);
    $("model-links").replaceChildren(...links.flatMap((each) => this.button(...each)));
    const drawn = this.drawModels();
    this.drawRanking();
    drawTracks($("tracks"), this.summary, model, this.choose);
    if (!this.pool) this.drawAlignments();
    if (this.map) $("map-caption").textContent = drawMap($("map"), this.map, this.summary.models, model, this.choose);
    await drawn;
  });

  drawRanking() {
    const { models } = this.summary, column = (title, key, format, hint) => ({ title, hint, format, key, value: (model) => model[key], kind: format && "number" });
    const pick = (model) => el("button", { type: "button", "aria-label": `Show model ${model.rank}`, "aria-pressed": String(model === this.chosen), "data-key": `rank${model.rank}` }, model.rank);
    const overlay = (model) => el("input", { type: "checkbox", "aria-label": `Overlay model ${model.rank}`, checked: this.overlaid.has(model), onchange: () => this.toggle(model) });
    const template = ({ template }) => template.replace(/,.*/, (others) => ` +${others.split(",").length - 1}`) || "none";
    const own = this.pool
      ? [{ ...column("Model", "model"), kind: "wrap" }, column("Score", "score", fixed(3)), column("Chance right", "p_correct", chance), column("Consensus", "consensus", fixed(3)), column("Cluster", "cluster", String)]
      : [
          column("Chance right", "p_correct", chance, "The chance of a TM-score of 0.5 or more"),
          column("TM-score", "predicted_tm", fixed(2), "Expected; above 0.5 is the right fold"),
          ...("predicted_tm" in models[0] ? [] : [column("Score", "score", fixed(1), "Predicted LGscore2; above 3 is significant")]),
          column("Server", "server"),
          { ...column("Template", "template"), show: template, kind: "wrap" },
          column("Cover", "coverage", percent),
          column("Identity", "identity", percent),
        ];
    const columns = [{ title: "Rank", value: (model) => model.rank, show: pick }, ...own.filter(({ key }) => models[0][key] != null), { title: "Overlay", show: overlay }];
    const row = (model) => ({ class: model === this.chosen && "chosen", onclick: ({ target }) => target.type === "checkbox" || void this.choose(model) });
    drawTable($("ranking"), columns, models, { row, limit: this.limit });
    $("more").hidden = models.length <= this.limit;
    $("more").textContent = `Show all ${models.length} models`;
  }

  hits() {
    return this.chosen.sources?.length ? this.chosen.sources : this.chosen.template ? [this.chosen] : [];
  }

  drawAlignments() {
    const box = $("alignments").lastElementChild, width = Math.max(20, 10 * Math.floor((box.clientWidth / 8.3 - 12) / 10));
    const block = (hit) => {
      const name = /^https:\/\//.test(hit.url) ? el("a", { href: hit.url, rel: "noreferrer" }, hit.template) : hit.template;
      const facts = [`found by ${hit.server}`, `${percent(hit.identity)} identical`, hit.evalue != null && `E = ${hit.evalue.toPrecision(2)}`, hit.classification];
      return [el("h3", {}, name, " ", hit.title), el("p", { class: "hint" }, facts.filter(Boolean).join(" · ")), el("pre", { tabindex: 0 }, alignmentText(hit, width))];
    };
    box.replaceChildren(...(this.hits().length ? this.hits().flatMap(block) : [el("p", {}, "This model has no template.")]));
  }

  async drawModels() {
    const { chosen, summary, source } = this, turn = ++this.turn;
    const overlays = [...this.overlaid].filter((model) => model !== chosen).map((model) => ({ file: model.file ?? modelFile(model.rank), title: model.title && !model.rank ? model.title : `Model ${model.rank}` }));
    // A hit as threaded is its template's aligned part.
    const [lead] = this.pool || !$("show-template").checked ? [] : this.hits();
    const hit = lead && summary.models.find((model) => model.server === lead.server && model.template === lead.template);
    if (hit) overlays.unshift({ file: modelFile(hit.rank, hit.form === "full" ? "threaded" : "model"), title: `Template ${hit.template}, as aligned` });
    const [text, ...texts] = await Promise.all([modelFile(chosen.rank), ...overlays.map(({ file }) => file)].map((name) => source.text(name)));
    if (turn !== this.turn) return;
    overlays.forEach((overlay, k) => Object.assign(overlay, { text: texts[k], colour: OVERLAYS[k % OVERLAYS.length] }));
    // A pool's files keep their own numbering, which `numbers` gives for each of the target's residues.
    const scale = residueScale(chosen), places = chosen.numbers && new Map(chosen.numbers.map((number, i) => [number, i]));
    const position = (atom) => (chosen.chain != null && atom.chain.trim() !== chosen.chain ? -1 : places ? places.get(atom.resi) : atom.resi - (summary.first_number ?? 1));
    this.viewer.show(text, scale, position, overlays, $("show-sides").checked);
    const keys = [...(scale?.labels.map((title, k) => ({ title, colour: BANDS[k] })) ?? []), ...overlays];
    $("legend").replaceChildren(...keys.map(({ title, colour }) => el("li", {}, el("i", { style: `background: ${colour}` }), title)));
  }
}
