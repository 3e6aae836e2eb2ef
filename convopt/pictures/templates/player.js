// The controls. Both sides run on one clock, which ticks once for each access.

const byId = (id) => document.getElementById(id);
const story = JSON.parse(byId("data").textContent);
const stepButtons = [...byId("steps").children];
const player = { panels: [], time: 0, longest: 0, isPlaying: false, step: null };

async function showStep(button) {
  player.step = button;
  const [before, after] = button ? [+button.dataset.before, +button.dataset.after] : [0, -1];
  const packed = [story.pictures[before], story.pictures[after]].filter(Boolean);
  const pictures = await Promise.all(packed.map(unpackPicture));
  if (player.step !== button) return;
  const isRefused = after === story.pictures.length;
  for (const other of stepButtons) other.setAttribute("aria-current", other === button);
  byId("after").hidden = pictures.length < 2;
  if (byId("refusal")) byId("refusal").hidden = !isRefused;

  const cells = Math.max(1, ...pictures.map((picture) => picture.cellCount));
  const area = 175 * byId("before").clientWidth;
  const cellSize = Math.max(2, Math.min(22, Math.floor(Math.sqrt(area / cells))));
  const headings = [before ? `After step ${before}` : "At the start", `After step ${after}`];
  player.panels = pictures.map((picture, side) => {
    const section = byId(side ? "after" : "before");
    return new Panel(section, headings[side], picture, cellSize, isRefused && story.broken?.example);
  });
  player.longest = byId("time").max = Math.max(...pictures.map((picture) => picture.duration));
  byId("speed").value = Math.log10(Math.max(4, player.longest / 60));
  seek(0);
}

function seek(time) {
  player.time = Math.max(0, Math.min(player.longest, time));
  byId("time").value = Math.floor(player.time);
  const settings = {
    colouring: byId("colouring").value,
    lineBytes: byId("line").value,
    level: byId("capacity").selectedIndex,
    capacity: +byId("capacity").value,
  };
  for (const entry of document.querySelectorAll("[data-colouring]")) {
    entry.hidden = entry.dataset.colouring !== settings.colouring;
  }
  for (const panel of player.panels) panel.draw(Math.floor(player.time), player.longest, settings);
}

function play(isPlaying) {
  player.isPlaying = isPlaying;
  byId("play").textContent = isPlaying ? "Pause" : "Play";
  if (isPlaying && player.time >= player.longest) seek(0);
}

function stopAt(time) {
  play(false);
  seek(time);
}

function tick(now, then) {
  if (player.isPlaying) {
    const time = player.time + (Math.min(now - then, 200) / 1000) * 10 ** byId("speed").value;
    if (time >= player.longest) stopAt(time);
    else if (Math.floor(time) > player.time) seek(time);
    else player.time = time;
  }
  requestAnimationFrame((next) => tick(next, now));
}

async function redraw() {
  const [time, speed] = [player.time, byId("speed").value];
  await showStep(player.step);
  byId("speed").value = speed;
  seek(time);
}

for (const button of stepButtons) button.onclick = () => showStep(button);
byId("play").onclick = () => play(!player.isPlaying);
byId("back").onclick = () => stopAt(Math.floor(player.time) - 1);
byId("forward").onclick = () => stopAt(Math.floor(player.time) + 1);
byId("time").oninput = () => stopAt(+byId("time").value);
for (const id of ["colouring", "capacity", "line"]) byId(id).onchange = () => seek(player.time);
for (const canvas of document.querySelectorAll(".timeline")) {
  canvas.onclick = (event) => stopAt((event.offsetX / canvas.clientWidth) * player.longest);
}
document.onkeydown = (event) => {
  const id = { ArrowLeft: "back", ArrowRight: "forward" }[event.key];
  if (id && !event.target.matches("input, select")) byId(id).click();
};
if (story.broken) {
  byId("refusal").querySelector(".diagrams").append(drawDiagram(story.broken));
}
if (story.broken?.example) {
  ["source", "sink"].forEach((id, end) => {
    byId(id).onclick = () => stopAt(player.panels[0].picture.access[story.broken.example[end]] + 1);
  });
}

showStep(byId("steps").querySelector(".refused") ?? stepButtons.at(-1)).then(() => {
  byId("steps").scrollTop = player.step?.offsetTop;
  let width = document.body.clientWidth;
  // In a notebook the page is in a frame, which is to be as tall as the page.
  new ResizeObserver(() => {
    if (window.frameElement) frameElement.style.height = `${document.body.offsetHeight + 2}px`;
    if (Math.abs(width - document.body.clientWidth) > 30) {
      width = document.body.clientWidth;
      redraw();
    }
  }).observe(document.body);
  if (matchMedia("(prefers-reduced-motion)").matches) seek(player.longest);
  else play(true);
  requestAnimationFrame((now) => tick(now, now));
});
