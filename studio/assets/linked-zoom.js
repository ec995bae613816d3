// One zoom factor and origin for all tiles of a grid. They are CSS variables on `element`, which Gradio provides, so
// tiles that are rendered later inherit them.
const ZOOM_FACTORS = [1, 3, 6];
const KEY_STEPS_PERCENT = { ArrowLeft: [-5, 0], ArrowRight: [5, 0], ArrowUp: [0, -5], ArrowDown: [0, 5] };

let zoomIndex = 0;
let originPercent = [50, 50];

function clampPercent(value) {
  return Math.min(100, Math.max(0, value));
}

function applyZoom() {
  element.style.setProperty("--zoom", ZOOM_FACTORS[zoomIndex]);
  element.style.setProperty("--zoom-origin", `${originPercent[0]}% ${originPercent[1]}%`);
  element.toggleAttribute("data-zoomed", zoomIndex > 0);
}

// Move the origin to the pointer, and return whether the event targets a zoomable tile.
function updateOrigin(event) {
  const box = event.target.closest(".zoomable")?.getBoundingClientRect();
  if (!box) return false;
  // A click from the keyboard has no coordinates.
  if (event.clientX || event.clientY) {
    const fractions = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    originPercent = fractions.map((fraction) => clampPercent(100 * fraction));
  }
  return true;
}

element.addEventListener("click", (event) => {
  if (updateOrigin(event)) zoomIndex = (zoomIndex + 1) % ZOOM_FACTORS.length;
  applyZoom();
});
element.addEventListener("pointermove", (event) => {
  if (zoomIndex > 0 && updateOrigin(event)) applyZoom();
});
element.addEventListener("keydown", (event) => {
  const step = KEY_STEPS_PERCENT[event.key];
  if (!step || zoomIndex === 0) return;
  event.preventDefault();
  originPercent = originPercent.map((percent, axis) => clampPercent(percent + step[axis]));
  applyZoom();
});
