// Ranks by bins of time, on a canvas that zooms and pans by mouse and by keyboard.

const rgb = (variable) => [1, 3, 5].map((at) => parseInt(colour(variable).slice(at, at + 2), 16));

class HeatMap {
  // `palette` names the colours, the background first. shares(row, first bin, end bin) gives how
  // much of each of the others a cell has, and describe(row, bin) says it in words.
  constructor({ label, ranks, bins, spanNs, palette, shares, describe, marks = [] }) {
    Object.assign(this, { ranks, bins, spanNs, palette, shares, describe, marks });
    [this.from, this.to] = [0, 1];
    this.rowHeight = Math.max(1, Math.min(22, Math.floor(420 / ranks.length)));
    this.height = Math.min(this.rowHeight * ranks.length, 1024);
    this.canvas = element("canvas", {
      class: "map",
      tabindex: 0,
      role: "img",
      "aria-label": `${label}. Plus and minus zoom, the arrows pan, and 0 shows all.`,
      keydown: (event) => this.onKey(event),
      wheel: (event) => this.onWheel(event),
      pointerdown: (event) => this.onPress(event),
      pointermove: (event) => this.onMove(event),
      pointerup: (event) => this.onRelease(event),
    });
    this.range = element("span", { class: "dim range", "aria-live": "polite" });
    this.readout = element("p", { class: "dim readout" }, "Drag to zoom, or use + \u2212 \u2190 \u2192 and 0.");
    drawings.push(() => this.draw());
  }

  nodes(legend) {
    const controls = [
      button("+", () => this.zoom(0.5), "Zoom in"),
      button("\u2212", () => this.zoom(2), "Zoom out"),
      button("\u2190", () => this.pan(-0.25), "Earlier"),
      button("\u2192", () => this.pan(0.25), "Later"),
      button("All", () => this.show(0, 1), "Show all"),
    ];
    return [element("div", { class: "bar" }, controls, this.range, legend), this.canvas, this.readout];
  }

  // From and to are shares of the whole span.
  show(from, to) {
    const width = Math.min(1, Math.max(to - from, 16 / this.bins));
    this.from = Math.max(0, Math.min((from + to - width) / 2, 1 - width));
    this.to = this.from + width;
    this.draw();
  }

  zoom(factor, about = (this.from + this.to) / 2) {
    this.show(about - (about - this.from) * factor, about + (this.to - about) * factor);
  }

  pan(share) {
    const by = (this.to - this.from) * share;
    this.show(this.from + by, this.to + by);
  }

  onKey(event) {
    const action = {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      ArrowLeft: () => this.pan(-0.25),
      ArrowRight: () => this.pan(0.25),
      0: () => this.show(0, 1),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  onWheel(event) {
    if (!event.ctrlKey) return;
    event.preventDefault();
    this.zoom(event.deltaY < 0 ? 0.8 : 1.25, this.placeOf(event));
  }

  onPress(event) {
    this.dragFrom = this.placeOf(event);
    this.canvas.setPointerCapture(event.pointerId);
  }

  onMove(event) {
    const place = this.placeOf(event);
    if (this.dragFrom !== undefined) this.draw([this.dragFrom, place]);
    const row = Math.floor(((event.offsetY - HeatMap.TOP) / this.height) * this.ranks.length);
    if (row < 0 || row >= this.ranks.length) return;
    const bin = Math.min(this.bins - 1, Math.floor(place * this.bins));
    this.readout.textContent =
      `Rank ${this.ranks[row]} at ${duration(place * this.spanNs, 4)}: ${this.describe(row, bin)}`;
  }

  onRelease(event) {
    const ends = [this.dragFrom, this.placeOf(event)].sort((a, b) => a - b);
    this.dragFrom = undefined;
    if (ends[1] - ends[0] > (this.to - this.from) / 200) this.show(...ends);
    else this.draw();
  }

  placeOf(event) {
    const across = (event.offsetX - HeatMap.LEFT) / (this.canvas.clientWidth - HeatMap.LEFT);
    return this.from + Math.max(0, Math.min(1, across)) * (this.to - this.from);
  }

  cells(width) {
    const [background, ...inks] = this.palette.map(rgb);
    const image = new ImageData(width, this.ranks.length);
    const binAt = (x) => (this.from + (x / width) * (this.to - this.from)) * this.bins;
    for (let x = 0; x < width; x++) {
      const first = Math.min(this.bins - 1, Math.floor(binAt(x)));
      const end = Math.min(this.bins, Math.max(first + 1, Math.floor(binAt(x + 1))));
      for (let row = 0; row < this.ranks.length; row++) {
        const [a, b] = this.shares(row, first, end);
        const at = 4 * (row * width + x);
        for (let channel = 0; channel < 3; channel++) {
          image.data[at + channel] =
            background[channel] * (1 - a - b) + inks[0][channel] * a + inks[1][channel] * b;
        }
        image.data[at + 3] = 255;
      }
    }
    const cells = element("canvas", { width, height: image.height });
    cells.getContext("2d").putImageData(image, 0, 0);
    return cells;
  }

  draw(selection) {
    const { LEFT, TOP, BOTTOM } = HeatMap;
    const width = Math.max(1, this.canvas.clientWidth - LEFT);
    const whole = TOP + this.height + BOTTOM;
    this.canvas.style.height = `${whole}px`;
    this.canvas.width = (LEFT + width) * devicePixelRatio;
    this.canvas.height = whole * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingEnabled = this.ranks.length > this.height;
    if (!selection) this.drawn = this.cells(width);
    pen.drawImage(this.drawn, LEFT, TOP, width, this.height);

    const xOf = (place) => LEFT + Math.max(0, Math.min(1, (place - this.from) / (this.to - this.from))) * width;
    pen.fillStyle = colour("--card");
    for (let row = 1; this.rowHeight >= 6 && row < this.ranks.length; row++) {
      pen.fillRect(LEFT, TOP + row * this.rowHeight, width, 1);
    }
    pen.fillStyle = colour("--fail");
    for (const [from, to] of this.marks.filter(([from, to]) => to > this.from && from < this.to)) {
      pen.fillRect(xOf(from), 0, Math.max(3, xOf(to) - xOf(from)), TOP - 2);
    }
    this.drawAxes(pen, width, xOf);
    if (selection) {
      pen.globalAlpha = 0.35;
      pen.fillRect(xOf(selection[0]), TOP, xOf(selection[1]) - xOf(selection[0]), this.height);
    }
    this.range.textContent = `${duration(this.from * this.spanNs, 4)} to ${duration(this.to * this.spanNs, 4)}`;
  }

  drawAxes(pen, width, xOf) {
    const { LEFT, TOP } = HeatMap;
    pen.fillStyle = colour("--dim");
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    pen.textAlign = "right";
    const pitch = this.height / this.ranks.length;
    for (let row = 0; row < this.ranks.length; row += 2 ** Math.ceil(Math.log2(Math.max(1, 13 / pitch)))) {
      pen.fillText(`rank ${this.ranks[row]}`, LEFT - 6, TOP + (row + 0.5) * pitch);
    }
    const rough = Math.max(1, ((this.to - this.from) * this.spanNs * 110) / width);
    const tick = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
    pen.textAlign = "left";
    for (let n = Math.ceil((this.from * this.spanNs) / tick); n * tick < this.to * this.spanNs; n++) {
      const x = xOf((n * tick) / this.spanNs);
      pen.fillRect(x, TOP + this.height, 1, 14);
      pen.fillText(duration(n * tick, 5), x + 4, TOP + this.height + 10);
    }
  }
}
Object.assign(HeatMap, { LEFT: 62, TOP: 7, BOTTOM: 18 });

