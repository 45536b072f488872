// The plots along the sequence, and the map of all models against all.
"use strict";

const STATE_COLOURS = { H: "#aa4499", E: "#ddaa33" };
const COVERAGE_ROWS = 90;

// Stretches of equal values, as [value, first, last], counted from 1.
function stretches(values) {
  const found = [];
  values.forEach((value, i) => (found.length && found.at(-1)[0] === value ? found.at(-1)[2]++ : found.push([value, i + 1, i + 1])));
  return found;
}

function covered(model, length) {
  if (model.query_alignment == null) return stretches(model.errors.map((error) => error != null)).filter(([has]) => has);
  const has = Array(length).fill(false);
  for (const hit of model.sources?.length ? model.sources : [model]) {
    let i = hit.query_start - 1;
    [...hit.query_alignment].forEach((letter, k) => letter !== "-" && (has[i] ||= hit.template_alignment[k] !== "-", i++));
  }
  return stretches(has).filter(([aligned]) => aligned);
}

function drawTracks(element, summary, chosen, choose) {
  const length = summary.sequence.length, width = Math.max(element.clientWidth, 240), left = width < 500 ? 98 : 130;
  const x = (position) => left + ((width - left - 12) * (position - 1)) / length;
  const bar = (first, last, y, height, fill, title, more = {}) =>
    shape("rect", { x: x(first), width: x(last + 1) - x(first), y, height, fill, ...more }, title && shape("title", {}, title));
  const parts = [];
  let y = 16;
  const label = (text, height) => parts.push(shape("text", { x: 0, y: y + Math.min(height, 40) / 2 + 4 }, text));

  const step = [10, 20, 50, 100, 200, 500, 1000].find((each) => x(each + 1) - x(1) > 45) ?? 2000;
  for (let position = step; position <= length; position += step) {
    parts.push(shape("text", { x: x(position + 0.5), y: 11, "text-anchor": "middle" }, position + (summary.first_number ?? 1) - 1));
  }
  if (summary.secondary) {
    label(left < 100 ? "Helix, strand" : "Helices and strands", 14);
    for (const [state, first, last] of stretches([...summary.secondary.states])) {
      const title = `${{ H: "Helix", E: "Strand", C: "Coil" }[state]} ${first}-${last}`, [a, b] = [x(first), x(last + 1)];
      const tip = Math.max(a, b - 7), points = `${a},${y + 3} ${tip},${y + 3} ${tip},${y} ${b},${y + 7} ${tip},${y + 14} ${tip},${y + 11} ${a},${y + 11}`;
      if (state === "E") parts.push(shape("polygon", { points, fill: STATE_COLOURS.E }, shape("title", {}, title)));
      else parts.push(state === "H" ? bar(first, last, y, 14, STATE_COLOURS.H, title, { rx: 6 }) : bar(first, last, y + 6, 2, "#8793a0", title));
    }
    y += 22;
  }
  const rows = Map.groupBy(summary.flags ?? [], (flag) => flag.kind[0].toUpperCase() + flag.kind.slice(1));
  if (summary.domains?.length) rows.set("Domains", summary.domains);
  for (const [title, regions] of rows) {
    label(title, 12);
    for (const { start, end, reliable } of regions) {
      parts.push(bar(start, end, y, 12, reliable == null ? "#55616e" : BANDS[reliable ? 0 : 3], `${title} ${start}-${end}`, { stroke: "#fff", rx: 3 }));
    }
    y += 19;
  }
  const scale = residueScale(chosen);
  if (scale) {
    label(scale.title, 80);
    for (const share of [0, 0.5, 1]) {
      parts.push(bar(1, length, y + 80 * (1 - share), 1, "#d9dfe6"), shape("text", { x: left - 4, y: y + 80 * (1 - share) + (share === 1 ? 8 : 3), "text-anchor": "end" }, share * scale.top));
    }
    BANDS.forEach((fill, band) => {
      const column = (value, i) => (value != null && scale.band(value) === band ? `M${x(i + 1)},${y + 80}v${-80 * Math.min(value / scale.top, 1)}H${x(i + 2)}V${y + 80}z` : "");
      parts.push(shape("path", { d: scale.values.map(column).join(""), fill }));
    });
    y += 92;
  }
  const shown = summary.models.filter((model, k) => k < COVERAGE_ROWS || model === chosen);
  label(left < 100 ? "Coverage" : "Coverage, by rank", 12);
  for (const model of shown) {
    const height = model === chosen ? 9 : shown.length > 30 ? 2 : 4, own = (model.spans ??= covered(model, length));
    const title = shape("title", {}, `${model.rank}: ${model.model ?? `${model.template} (${model.server})`}`);
    const bars = own.map(([, first, last]) => bar(first, last, y, height, model === chosen ? "#14304f" : "#a9bcd3"));
    parts.push(shape("g", { class: "hit", onclick: () => choose(model) }, title, bar(1, length, y, height + 1, "transparent"), bars));
    y += height + 1;
  }
  const description = `Secondary structure, flagged regions and confidence of model ${chosen.rank}, and what each model's templates cover`;
  element.replaceChildren(shape("svg", { width, height: y + 6, role: "img", "aria-label": description }, parts));
}

// `map` has the ranks that it shows, and their similarities from 0 to 100.
function drawMap(canvas, map, models, chosen, choose) {
  const order = map.ranks.map((rank, at) => ({ at, model: models[rank - 1] })).sort((a, b) => a.model.cluster - b.model.cluster || a.at - b.at);
  const cell = Math.max(2, Math.floor(640 / order.length)), pen = canvas.getContext("2d");
  canvas.width = canvas.height = cell * order.length;
  order.forEach((row, i) =>
    order.forEach((column, j) => {
      const value = map.similarity[row.at][column.at] / 100;
      pen.fillStyle = `rgb(${247 - 239 * value} ${251 - 203 * value ** 1.2} ${255 - 148 * value ** 2})`;
      pen.fillRect(j * cell, i * cell, cell, cell);
    }),
  );
  const clusters = stretches(order.map(({ model }) => model.cluster)).filter(([, first, last]) => last > first);
  [pen.lineWidth, pen.strokeStyle] = [2, "#1c2530"];
  for (const [, first, last] of clusters) pen.strokeRect((first - 1) * cell, (first - 1) * cell, (last - first + 1) * cell, (last - first + 1) * cell);
  const place = order.findIndex(({ model }) => model === chosen);
  [pen.lineWidth, pen.strokeStyle] = [3, "#e69f00"];
  if (place >= 0) pen.strokeRect(0, place * cell, canvas.width, cell);
  canvas.onclick = ({ offsetY }) => choose(order[Math.min(Math.floor((offsetY / canvas.clientHeight) * order.length), order.length - 1)].model);
  const size = models.filter((model) => model.cluster === chosen.cluster).length;
  const sample = order.length < models.length ? ` It shows ${order.length} of the ${models.length} models.` : "";
  canvas.setAttribute("aria-label", `Similarity of ${order.length} models, in ${clusters.length} clusters`);
  return `Darker is more alike, and boxes are clusters. Model ${chosen.rank} is in cluster ${chosen.cluster}, which has ${size} model${size > 1 ? "s" : ""}.${sample}`;
}
