// Charts are drawn at the width of their place, so that their text keeps its size on a phone.
const content = JSON.parse(document.getElementById("content").textContent);
const NARROW = 480, AXIS_ROOM = 76, PRINT_WIDTH = 400;
const drawings = new Map();

async function draw(place, name, points, width = place.clientWidth) {
  const spec = structuredClone(content.charts[name]);
  if (points) spec.datasets = { points };
  for (const view of spec.vconcat ?? [spec]) {
    view.width = Math.max(width - AXIS_ROOM, 120);
    if (width < NARROW) view.height = Math.min(view.height, points ? 170 : 230);
  }
  if (width < NARROW && points) spec.config.legend.columns = width < PRINT_WIDTH ? 1 : 2;
  spec.config.padding = 4;
  spec.config.font = getComputedStyle(document.body).fontFamily;
  erase(place);
  const drawing = { name, points, width };
  drawings.set(place, drawing);
  // With `ast`, Vega needs no eval, which the page's security policy forbids.
  drawing.result = await vegaEmbed(place, spec, { mode: "vega-lite", renderer: "svg", actions: false, ast: true });
}

function erase(place) {
  drawings.get(place)?.result?.finalize();
  drawings.delete(place);
}

function refit() {
  for (const [place, { name, points, width }] of [...drawings]) {
    if (place.clientWidth && place.clientWidth !== width) draw(place, name, points);
  }
}

const drawOverviews = (width) =>
  Promise.all([...document.querySelectorAll("[data-chart]")].map((place) => draw(place, place.dataset.chart, null, width)));

let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(refit, 150);
});
addEventListener("beforeprint", () => drawOverviews(PRINT_WIDTH));
addEventListener("afterprint", refit);
drawOverviews().then(() => (document.body.dataset.ready = "true"));
