// The 3D view. The colours are AlphaFold's, which biologists know and which hold up under colour blindness.
"use strict";

const BANDS = ["#0053d6", "#65cbf3", "#ffdb13", "#ff7d45"];
const PLAIN = "#7f9bbd";
const OVERLAYS = ["#8c8c8c", "#cc79a7", "#009e73", "#222222"];

// What is known of each residue: the values, each band's label, and a value's band.
function residueScale(model) {
  if (model.confidence) {
    const labels = ["Very high (90+)", "Confident (70+)", "Low (over 50)", "Very low"];
    return { title: "Confidence", values: model.confidence, top: 100, labels, band: (v) => (v >= 90 ? 0 : v >= 70 ? 1 : v > 50 ? 2 : 3) };
  }
  if (!model.errors) return null;
  const labels = ["Within 1.5 Å", "Within 3 Å", "Within 6 Å", "Further"];
  return { title: "Error (Å)", values: model.errors, top: 15, labels, band: (v) => (v <= 1.5 ? 0 : v <= 3 ? 1 : v <= 6 ? 2 : 3) };
}

class Viewer {
  constructor(element) {
    this.element = element;
    try {
      this.view = $3Dmol.createViewer(element, { backgroundColor: "white", antialias: true });
    } catch {
      element.replaceChildren(el("p", { class: "hint" }, "This browser has no WebGL, so the model cannot be drawn. Download it instead."));
    }
    const turns = { ArrowLeft: [-15, "vy"], ArrowRight: [15, "vy"], ArrowUp: [-15, "vx"], ArrowDown: [15, "vx"] };
    const zooms = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 };
    element.onkeydown = ({ key }) => {
      if (turns[key]) this.view?.rotate(...turns[key]);
      else if (zooms[key]) this.view?.zoom(zooms[key]);
      else return true;
      return false;
    };
  }

  // `position` gives an atom's place in the scale's values. Each overlay has a text and a colour.
  show(text, scale, position, overlays, sideChains) {
    if (!this.view) return;
    this.view.removeAllModels();
    const add = (pdb, style) => {
      const model = this.view.addModel(pdb, "pdb");
      // A cartoon needs each residue's oxygen.
      model.setStyle({}, { cartoon: { ...style, arrows: true, style: /^ATOM.{9}O /m.test(pdb) ? "rectangle" : "trace" } });
      return model;
    };
    const colorfunc = (atom) => {
      const value = scale?.values[position(atom)];
      return value == null ? PLAIN : BANDS[scale.band(value)];
    };
    const main = add(text, { colorfunc });
    if (sideChains) main.setStyle({ not: { atom: ["N", "C", "O"] } }, { stick: { radius: 0.15, colorfunc } }, true);
    for (const overlay of overlays) add(overlay.text, { color: overlay.colour, thickness: 0.2 });
    // All models are superposed, so the view is set once and then left to the user.
    if (!this.placed) this.view.zoomTo({ model: main }).zoom(Math.min(1.3, (1.1 * this.element.clientWidth) / this.element.clientHeight));
    this.placed = true;
    this.view.render();
    this.element.dataset.models = 1 + overlays.length;
  }
}
