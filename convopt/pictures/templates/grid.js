// A buffer on a canvas. The last axis runs across and the one before it down; the others count planes.

const COLOURS = Object.fromEntries(
  ["read", "write", "cached", "used", "unused", "miss", "broken"].map((name) => [
    name,
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`),
  ]),
);

// Text only ever enters the page through text nodes.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function counted(number, singular, plural) {
  return `${number.toLocaleString("en")} ${number === 1 ? singular : plural}`;
}

function sharpContext(canvas, width, height) {
  canvas.width = Math.ceil(width * devicePixelRatio);
  canvas.height = Math.ceil(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

function cellCount(buffer) {
  return buffer.axes.reduce((count, axis) => count * axis.length, 1);
}

class Grid {
  // `first` is the number of its first cell, and `room` the width in pixels that it may take.
  constructor(buffer, first, cellSize, room) {
    Object.assign(this, buffer, { first, count: cellCount(buffer) });
    const extents = buffer.axes.map((axis) => axis.length).filter((extent) => extent > 1);
    let [columns = 1, rows = 1, planesInRow = 1] = extents.reverse();
    if (rows === 1 && columns * cellSize > room) {
      columns = 2 ** Math.floor(Math.log2(room / cellSize));
      rows = Math.ceil(this.count / columns);
    }
    this.size = Math.max(1, Math.min(cellSize, Math.floor(room / columns)));
    const gap = Math.max(3, Math.round(this.size / 2));
    const [across, down] = [columns * this.size + gap, rows * this.size + gap];
    const planes = Math.ceil(this.count / (columns * rows));
    let fit = Math.max(1, Math.floor((room + gap) / across));
    if (fit > planesInRow) fit -= fit % planesInRow;
    this.corners = Array.from({ length: this.count }, (_, cell) => {
      const plane = Math.floor(cell / (columns * rows));
      return [
        (plane % fit) * across + (cell % columns) * this.size,
        Math.floor(plane / fit) * down + (Math.floor(cell / columns) % rows) * this.size,
      ];
    });
    const width = Math.min(fit, planes) * across - gap;
    this.canvas = element("canvas", "");
    this.canvas.style.width = `${width}px`;
    this.context = sharpContext(this.canvas, width, Math.ceil(planes / fit) * down - gap);
    this.canvas.onmousemove = (event) => this.nameCellAt(event.offsetX, event.offsetY);
    this.tally = element("span", "note");
    const type = ` ${this.type}${this.is_whole ? "" : ", in part"}`;
    const caption = element("figcaption", "", element("b", "", this.name), type, this.tally);
    this.figure = element("figure", "", caption, this.canvas);
  }

  nameOf(cell) {
    let rest = cell - this.first;
    const subscripts = this.axes.toReversed().map((axis) => {
      const subscript = axis[rest % axis.length];
      rest = Math.floor(rest / axis.length);
      return subscript;
    });
    return `${this.name.split(" = ")[0]}[${subscripts.reverse().join(", ")}]`;
  }

  nameCellAt(x, y) {
    const covers = (start, place) => place >= start && place < start + this.size;
    const cell = this.corners.findIndex(([left, top]) => covers(left, x) && covers(top, y));
    this.canvas.title = cell < 0 ? "" : this.nameOf(this.first + cell);
  }

  get side() {
    return this.size > 3 ? this.size - 1 : this.size;
  }

  fill(cell, colour, opacity = 1) {
    Object.assign(this.context, { fillStyle: colour, globalAlpha: opacity });
    this.context.fillRect(...this.corners[cell - this.first], this.side, this.side);
  }

  dot(cell) {
    const [left, top] = this.corners[cell - this.first];
    Object.assign(this.context, { fillStyle: COLOURS.miss, globalAlpha: 1 });
    this.context.beginPath();
    this.context.arc(left + this.side / 2, top + this.side / 2, this.side / 4, 0, 2 * Math.PI);
    this.context.fill();
  }

  outline(cell, colour) {
    const [left, top] = this.corners[cell - this.first];
    const lineWidth = Math.min(2, this.side / 2);
    Object.assign(this.context, { strokeStyle: colour, globalAlpha: 1, lineWidth });
    const [inset, side] = [lineWidth / 2, this.side - lineWidth];
    this.context.strokeRect(left + inset, top + inset, side, side);
  }
}
