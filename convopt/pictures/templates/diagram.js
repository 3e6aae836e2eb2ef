// A dependence, as arrows between iterations. pictures/arrows.py has chosen what to show.

const KINDS = {
  flow: "Read after write",
  anti: "Write after read",
  output: "Write after write",
  variable: "A variable that each iteration passes on",
  update: "A reduction, whose order may change",
};

function drawDiagram(diagram) {
  // An svg element made by the HTML parser knows its namespace.
  const svg = Object.assign(element("div", ""), { innerHTML: "<svg></svg>" }).firstChild;
  const add = (tag, attributes, text = "") => {
    const made = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
    made.textContent = text;
  };
  const { columns, rows } = diagram;
  const longest = Math.max(rows.name.length + 1, ...rows.labels.map((label) => label.length));
  const [pitch, left, top] = [24, 22 + 7 * longest, columns.name ? 46 : 30];
  const x = (column) => left + column * pitch;
  const y = (row) => top + row * (columns.name ? pitch : 2 * pitch);
  const width = Math.max(x(columns.labels.length), left + 8 * columns.name.length + 20);
  const height = y(rows.labels.length - 1) + 16;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("width", width);
  svg.classList.toggle("broken", diagram.is_broken);

  if (columns.name) add("text", { x: left - 4, y: 12, class: "name" }, `${columns.name} →`);
  if (rows.name) add("text", { x: 0, y: top - 16, class: "name" }, `${rows.name} ↓`);
  columns.labels.forEach((label, n) =>
    add("text", { x: x(n), y: top - 16, "text-anchor": "middle" }, label),
  );
  rows.labels.forEach((label, n) => {
    const style = { "text-anchor": "end", class: columns.name ? "" : "name" };
    add("text", { x: left - 14, y: y(n) + 4, ...style }, label);
  });
  for (const [column, row] of diagram.points) add("circle", { cx: x(column), cy: y(row), r: 2.5 });
  for (const [fromColumn, fromRow, toColumn, toRow] of diagram.arrows) {
    // An arrow that passes over other iterations bends around them.
    const isStraight = fromColumn === toColumn || fromRow === toRow;
    const passes = Math.abs(toColumn - fromColumn) + Math.abs(toRow - fromRow) > 1;
    const ends = [x(fromColumn), y(fromRow), x(toColumn), y(toRow)];
    add("path", { d: arrowPath(...ends, isStraight && passes ? 14 : 0), class: "arrow" });
  }
  const caption = element("figcaption", "", element("b", "", `${KINDS[diagram.kind]}. `));
  caption.append(diagram.caption);
  return element("figure", "", caption, svg);
}

function arrowPath(x0, y0, x1, y1, bend) {
  const from = (x, y, angle, length) => [x + length * Math.cos(angle), y + length * Math.sin(angle)];
  const [xm, ym] = from((x0 + x1) / 2, (y0 + y1) / 2, Math.atan2(y1 - y0, x1 - x0) - Math.PI / 2, bend);
  const back = Math.atan2(ym - y1, xm - x1);
  const [tail, tip] = [from(x0, y0, Math.atan2(ym - y0, xm - x0), 4), from(x1, y1, back, 5)];
  const [left, right] = [from(...tip, back - 0.45, 5), from(...tip, back + 0.45, 5)];
  return `M${tail} Q${xm},${ym} ${tip} M${left} L${tip} L${right}`;
}
