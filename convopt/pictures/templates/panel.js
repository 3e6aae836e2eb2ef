// One state of the loops at one moment. pictures/picture.py says what its data means.

const TRAIL = 24; // The accesses after which a cell has faded.

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const numbers = new Float64Array(await new Response(stream).arrayBuffer());
  for (let n = 1; n < numbers.length; n++) numbers[n] += numbers[n - 1];
  return numbers;
}

async function unpackPicture(packed) {
  const withArrays = async (object, ...keys) => {
    const entries = keys.map(async (key) => [key, await unpack(object[key])]);
    return { ...object, ...Object.fromEntries(await Promise.all(entries)) };
  };
  const picture = await withArrays(packed, "site", "run", "access", "cell");
  picture.sites = await Promise.all(packed.sites.map((site) => withArrays(site, "counters")));
  picture.caches = {};
  for (const [size, cache] of Object.entries(packed.caches)) {
    picture.caches[size] = await withArrays(cache, "line", "misses");
  }
  picture.duration = (picture.access.at(-1) ?? -1) + 1;
  picture.cellCount = picture.grids.reduce((sum, grid) => sum + cellCount(grid), 0);
  return picture;
}

// A long line wraps under its own indentation.
function listingRow(line) {
  const row = element("div", "", line.trimStart());
  row.style.paddingLeft = `${line.search(/\S/) + 5}ch`;
  return row;
}

class Panel {
  // `broken` is two touches whose order the next step would not keep, if there are such.
  constructor(section, heading, picture, cellSize, broken) {
    Object.assign(this, { picture, broken, find: (query) => section.querySelector(query) });
    this.find("h3").textContent = heading;
    this.find("pre").replaceChildren(...picture.lines.map(listingRow));
    this.markedLines = [];
    let first = 0;
    this.grids = picture.grids.map((buffer) => {
      const grid = new Grid(buffer, first, cellSize, section.clientWidth);
      first += grid.count;
      return grid;
    });
    this.gridOf = this.grids.flatMap((grid) => Array(grid.count).fill(grid));
    this.find(".grids").replaceChildren(...this.grids.map((grid) => grid.figure));
    this.find(".diagrams").replaceChildren(...picture.diagrams.map(drawDiagram));
    const more = picture.undrawn ? ` ${picture.undrawn} more are not drawn.` : "";
    this.find(".summary").textContent = picture.diagrams.length
      ? `A dot is an iteration. An arrow leads to one that has to run later.${more}`
      : "No iteration depends on another through memory.";
  }

  // `time` counts the accesses that have happened, and `longest` those of the longer side.
  draw(time, longest, { colouring, lineBytes, level, capacity }) {
    const { access, cell, site, sites, cellCount, duration, caches } = this.picture;
    const { line, misses } = caches[lineBytes];
    const firstUse = new Int32Array(cellCount).fill(-1);
    const lastTouch = new Int32Array(cellCount).fill(-1);
    const missesOf = new Int32Array(cellCount);
    const fetchedBy = new Map(); // For each line, the cell that missed it last.
    const lineOf = new Int32Array(cellCount).fill(-1);
    let [done, total] = [0, 0];
    for (const grid of this.grids) Object.assign(grid, { missed: 0, total: 0, start: -1 });
    for (let touch = 0; touch < access.length; touch++) {
      const [own, isMiss] = [cell[touch], misses[touch] > level ? 1 : 0];
      const grid = this.gridOf[own];
      if (firstUse[own] < 0) firstUse[own] = grid.end = access[touch];
      if (grid.start < 0) grid.start = access[touch];
      lineOf[own] = line[touch];
      grid.total += isMiss;
      total += isMiss;
      if (access[touch] < time) {
        lastTouch[own] = touch;
        missesOf[own] += isMiss;
        if (isMiss) fetchedBy.set(line[touch], own);
        grid.missed += isMiss;
        done = touch + 1;
      }
    }
    const cached = new Set(); // It holds the lines that were used last.
    for (let touch = done - 1; touch >= 0 && cached.size < capacity; touch--) {
      if (line[touch] >= 0) cached.add(line[touch]);
    }
    const colourOf = (own, grid) => {
      if (colouring === "cache" && cached.has(lineOf[own])) return COLOURS.cached;
      if (lastTouch[own] < 0) return COLOURS.unused;
      if (colouring === "order") {
        const share = (firstUse[own] - grid.start) / (grid.end - grid.start || 1);
        return `hsl(${55 + 215 * share} ${80 - 30 * share}% ${80 - 40 * share}%)`;
      }
      if (colouring === "cache" || !missesOf[own]) return COLOURS.used;
      return `hsl(300 45% ${25 + 63 / Math.sqrt(missesOf[own])}%)`;
    };
    const isRunning = time <= duration && time < longest;
    for (const [own, grid] of this.gridOf.entries()) {
      grid.fill(own, colourOf(own, grid));
      const touch = lastTouch[own];
      const age = touch < 0 || !isRunning ? TRAIL : time - 1 - access[touch];
      if (age < TRAIL) {
        const colour = sites[site[touch]].is_write ? COLOURS.write : COLOURS.read;
        grid.fill(own, colour, age ? 0.75 * (1 - age / TRAIL) : 1);
      }
      const hasMissed = cached.has(lineOf[own]) && fetchedBy.get(lineOf[own]) === own;
      if (hasMissed && (colouring === "cache" || age < TRAIL)) grid.dot(own);
      if (age === 0) grid.outline(own, COLOURS.miss);
    }
    const shared = this.broken && cell[this.broken[0]];
    if (this.broken) this.gridOf[shared].outline(shared, COLOURS.broken);
    for (const grid of this.grids) {
      const tally = `${grid.missed.toLocaleString("en")} of ${counted(grid.total, "miss", "misses")}`;
      grid.tally.textContent = grid.is_in_registers ? "in registers" : tally;
    }
    const current = isRunning && done ? done - 1 : null;
    this.markLoops(current);
    this.drawTimeline(time, longest, (touch) => misses[touch] > level);
    this.find(".status").replaceChildren(
      element("b", "", counted(total, "miss", "misses")),
      ` in ${counted(duration, "access", "accesses")}. `,
      current === null ? "" : this.describe(current),
    );
  }

  describe(last) {
    const { access, cell, site, sites } = this.picture;
    const first = access.indexOf(access[last]);
    const verb = sites[site[last]].is_write ? "writes" : "reads";
    const others = last > first ? ` and ${last - first} more` : "";
    const name = this.gridOf[cell[first]].nameOf(cell[first]);
    return `Access ${(access[last] + 1).toLocaleString("en")} ${verb} ${name}${others}.`;
  }

  // Marks the access that is running, and writes each loop's counter beside the loop.
  markLoops(touch) {
    const { lines, site, sites, run } = this.picture;
    const listing = this.find("pre");
    for (const n of this.markedLines) listing.children[n].replaceWith(listingRow(lines[n]));
    this.markedLines = [];
    const mark = ({ line, text, is_write }, className) => {
      this.markedLines.push(line);
      // A store stands first in its line. A load of the same element comes after it.
      for (const node of [...listing.children[line].childNodes].filter((n) => n instanceof Text)) {
        const at = is_write ? node.data.indexOf(text) : node.data.lastIndexOf(text);
        if (text && at >= 0) {
          const [before, after] = [node.data.slice(0, at), node.data.slice(at + text.length)];
          return node.replaceWith(before, element("mark", className, text), after);
        }
      }
    };
    const ends = (this.broken || []).map((end) => sites[site[end]]);
    for (const end of new Set(ends)) mark(end, "broken");
    if (touch === null) return;
    const now = sites[site[touch]];
    if (!ends.includes(now)) mark(now, now.is_write ? "write" : "read");
    now.loops.forEach(({ name, line }, depth) => {
      const value = now.counters[(depth * now.counters.length) / now.loops.length + run[touch]];
      listing.children[line].append(element("b", "", `${name} = ${value}`));
      this.markedLines.push(line);
    });
    const row = listing.children[now.line];
    row.className = "now";
    const offset = row.offsetTop - listing.scrollTop;
    if (offset < 0 || offset > listing.clientHeight - row.offsetHeight) {
      listing.scrollTop = row.offsetTop - listing.clientHeight / 2;
    }
  }

  // A bar shows which share of the accesses in its stretch of time miss.
  drawTimeline(time, longest, isMiss) {
    const canvas = this.find(".timeline");
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const context = sharpContext(canvas, width, height);
    const { access, duration } = this.picture;
    const span = Math.max(1, Math.ceil((4 * longest) / width));
    const bars = new Int32Array(Math.ceil(duration / span));
    access.forEach((number, touch) => (bars[Math.floor(number / span)] += isMiss(touch)));
    const scale = width / (longest || 1);
    context.fillStyle = COLOURS.unused;
    context.fillRect(0, 0, duration * scale, height);
    bars.forEach((count, n) => {
      context.fillStyle = n * span < time ? COLOURS.miss : "#aab2bb";
      const share = Math.min(1, Math.sqrt(count / span)); // The root lets rare misses show.
      context.fillRect(n * span * scale, height, 0.8 * span * scale, -height * share);
    });
    context.fillStyle = COLOURS.read;
    context.fillRect(Math.min(time * scale, width - 2), 0, 2, height);
  }
}
