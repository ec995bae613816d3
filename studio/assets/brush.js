// The brush component. Gradio provides `element`, `props`, `trigger` and `watch`. `props.value` is the JSON of
// `BrushCanvas` in studio/web/brush.py, with strokes in canvas pixels.
const PAN_TOOL = -1;
const PROMPT_LINE_WIDTH = 4; // In screen pixels.
const PROMPT_DOT_WIDTH = 14;

const root = element.querySelector(".brush").attachShadow({ mode: "open" });
root.innerHTML = `<style>
  .toolbar { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; margin-bottom: 8px; }
  button { min-height: 36px; padding: 0 9px; font: inherit; font-size: 14px; color: inherit; background: none; cursor: pointer;
           border: 1px solid var(--border-color-primary); border-radius: 6px; }
  [aria-pressed=true] { border-color: var(--cinnabar); outline: 1px solid var(--cinnabar); }
  [data-tool]::before { content: ""; display: inline-block; width: 12px; height: 12px; margin-right: 6px; border-radius: 50%;
                        background: var(--tool-color); outline: 1px solid gray; }
  label { display: flex; align-items: center; gap: 6px; font-size: 14px; }
  input { width: 76px; accent-color: var(--cinnabar); }
  .palette { display: contents; }
  .modes[hidden], label[hidden] { display: none; }
  .status { font-size: 13px; color: var(--body-text-color-subdued); visibility: hidden; }
  .status.busy { visibility: visible; }
  .window { max-height: 620px; overflow: auto; }
  svg { display: block; margin: auto; width: calc(var(--zoom) * min(100%, 616px * var(--aspect-ratio)));
        cursor: crosshair; touch-action: none; }
  svg.panning { cursor: grab; touch-action: auto; }
  polyline { fill: none; stroke-linecap: round; stroke-linejoin: round; }
  .prompts polyline { vector-effect: non-scaling-stroke; }
</style>
<div class="toolbar modes" hidden><button data-mode="object">Point</button><button data-mode="box">Box</button>
  <button data-mode="brush">Exact brush</button><span class="status" role="status">Selecting…</span></div>
<div class="toolbar"><span class="palette"></span><button data-tool="${PAN_TOOL}" style="--tool-color: none">Move</button>
  <button class="undo">Take back</button>
  <label>Brush size<input class="size" type="range" min="4" max="120" value="26"></label>
  <label>Zoom<input class="zoom" type="range" min="1" max="8" step="0.5" value="1"></label></div>
<div class="window"><svg role="img" aria-label="Canvas"><image preserveAspectRatio="none" width="100%" height="100%"/>
  <g class="paint"/><g class="prompts"/></svg></div>`;
window.translateSubtree?.(root);

const paletteElement = root.querySelector(".palette");
const viewport = root.querySelector(".window");
const svg = root.querySelector("svg");
const sizeInput = root.querySelector(".size");
const zoomInput = root.querySelector(".zoom");
const statusElement = root.querySelector(".status");

let canvas;
let selectedTool = 0; // An index into canvas.palette, or PAN_TOOL.
let selectedMode = "brush";
let activeStroke = null;

function loadCanvas() {
  const newCanvas = props.value ? JSON.parse(props.value) : null;
  if (!newCanvas || newCanvas.id === canvas?.id) return;
  canvas = newCanvas;
  svg.setAttribute("viewBox", `0 0 ${canvas.width} ${canvas.height}`);
  svg.querySelector("image").setAttribute("href", canvas.image_url);
  svg.querySelector(".paint").setAttribute("opacity", canvas.opacity);
  svg.style.setProperty("--aspect-ratio", canvas.width / canvas.height);
  zoomInput.value = 1;
  svg.style.setProperty("--zoom", 1);
  paletteElement.replaceChildren(...canvas.palette.map(createColorButton));
  root.querySelector(".modes").hidden = !canvas.initial_mode;
  statusElement.classList.remove("busy");
  selectTool(0);
  selectMode(canvas.initial_mode ?? "brush");
  renderStrokes();
}

function loadPreview() {
  statusElement.classList.remove("busy");
  const [url] = props.preview_url.split("#");
  if (url) svg.querySelector("image").setAttribute("href", url);
}

function createColorButton([label, color], index) {
  const button = Object.assign(document.createElement("button"), { textContent: label });
  button.dataset.tool = index;
  button.style.setProperty("--tool-color", color);
  return button;
}

function selectTool(tool) {
  selectedTool = tool;
  svg.classList.toggle("panning", tool === PAN_TOOL);
  for (const button of root.querySelectorAll("[data-tool]")) button.ariaPressed = Number(button.dataset.tool) === tool;
}

function selectMode(mode) {
  selectedMode = mode;
  sizeInput.parentElement.hidden = mode !== "brush";
  for (const button of root.querySelectorAll("[data-mode]")) button.ariaPressed = button.dataset.mode === mode;
  if (selectedTool === PAN_TOOL) selectTool(0);
}

function createPolyline(points, color, width) {
  const polyline = document.createElementNS(svg.namespaceURI, "polyline");
  // The first point is repeated, so that a single click renders as a dot.
  polyline.setAttribute("points", [points[0], ...points].join(" "));
  Object.assign(polyline.style, { stroke: color, strokeWidth: width });
  return polyline;
}

// A prompt is a thin line with a dot at its start, on a white outline that keeps it visible on any image.
function createPromptMarker({ mode, color_index, points }) {
  const [[x0, y0], [x1, y1]] = [points[0], points.at(-1)];
  const path = mode === "box" ? [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]] : points;
  return [["white", 3], [canvas.palette[color_index][1], 0]].flatMap(([color, outlineWidth]) => [
    createPolyline(path, color, PROMPT_LINE_WIDTH + outlineWidth),
    createPolyline([points[0]], color, PROMPT_DOT_WIDTH + outlineWidth),
  ]);
}

function renderStrokes() {
  const paintedStrokes = canvas.strokes.filter(({ mode }) => mode === "brush");
  const prompts = canvas.strokes.filter(({ mode }) => mode !== "brush");
  svg.querySelector(".paint").replaceChildren(
    ...paintedStrokes.map(({ color_index, width, points }) => createPolyline(points, canvas.palette[color_index][1], width)),
  );
  svg.querySelector(".prompts").replaceChildren(...prompts.flatMap(createPromptMarker));
}

function extendStroke(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  if (activeStroke.mode === "box") activeStroke.points.splice(1);
  activeStroke.points.push([Math.round(x), Math.round(y)]);
  renderStrokes();
}

// `changedStroke` has just been added or removed.
function commitStrokes(changedStroke) {
  activeStroke = null;
  props.value = JSON.stringify(canvas);
  if (changedStroke.mode === "brush") return;
  statusElement.classList.add("busy");
  trigger("input");
}

svg.onpointerdown = (event) => {
  if (!canvas || !event.isPrimary || event.button) return;
  svg.setPointerCapture(event.pointerId);
  if (selectedTool === PAN_TOOL) return;
  // The brush size is in screen pixels.
  const width = Math.max(1, Math.round(sizeInput.value / svg.getScreenCTM().a));
  activeStroke = { mode: selectedMode, color_index: selectedTool, width, points: [] };
  canvas.strokes.push(activeStroke);
  extendStroke(event);
};
svg.onpointermove = (event) => {
  if (activeStroke && event.isPrimary) {
    extendStroke(event);
  } else if (selectedTool === PAN_TOOL && event.buttons && event.pointerType === "mouse") {
    viewport.scrollBy(-event.movementX, -event.movementY);
  }
};
svg.onpointerup = svg.onpointercancel = () => {
  if (activeStroke) commitStrokes(activeStroke);
};
root.addEventListener("click", ({ target }) => {
  if (target.dataset.tool) selectTool(Number(target.dataset.tool));
  if (target.dataset.mode) selectMode(target.dataset.mode);
  if (target.matches(".undo") && canvas.strokes.length) {
    commitStrokes(canvas.strokes.pop());
    renderStrokes();
  }
});
zoomInput.oninput = () => {
  // Keep the viewport's center, as fractions of the canvas size, fixed while zooming.
  const centerX = (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth;
  const centerY = (viewport.scrollTop + viewport.clientHeight / 2) / viewport.scrollHeight;
  svg.style.setProperty("--zoom", zoomInput.value);
  viewport.scrollTo(
    centerX * viewport.scrollWidth - viewport.clientWidth / 2,
    centerY * viewport.scrollHeight - viewport.clientHeight / 2,
  );
};
watch("value", loadCanvas);
watch("preview_url", loadPreview);
loadCanvas();
