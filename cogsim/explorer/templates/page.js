// This script only selects and draws frames. All their values are computed in Python.
"use strict";

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const view = data.view;

const TEXT_COLOR = "#222222", BLUE = "#0072b2", VERMILION = "#d55e00", GRAY = "#b5b5b5";
const STATIC_PLOT_CONFIG = { staticPlot: true };
const MAX_TICK_LABELS = 12;

// Truncate `name` to `maxLength` characters, and escape it: Plotly parses HTML in labels.
function formatPlotLabel(name, maxLength) {
  const characters = [...name];
  const text =
    characters.length > maxLength ? characters.slice(0, maxLength - 1).join("") + "…" : name;
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// `base64` encodes one row per point, with a little-endian uint16 coordinate per axis.
function decodePoints(base64) {
  const { buffer } = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const bytes = new DataView(buffer);
  const rowBytes = 2 * view.axes.length;
  return Array.from({ length: bytes.byteLength / rowBytes }, (_, row) =>
    view.axes.map(({ low, high }, column) => {
      const position = bytes.getUint16(row * rowBytes + 2 * column, true);
      return low + ((high - low) * position) / view.positions;
    }),
  );
}

function buildAxisLayout({ name, low, high, levels }, isNarrow) {
  const margin = 0.02 * (high - low);
  const layout = {
    title: { text: formatPlotLabel(name, isNarrow ? 22 : 44), standoff: 4 },
    range: [low - margin, high + margin],
    showgrid: false, zeroline: false, showline: true, mirror: true, linecolor: GRAY,
  };
  if (levels.length) {
    const tickStep = Math.ceil(levels.length / MAX_TICK_LABELS);
    layout.tickvals = [...levels.keys()].filter((index) => index % tickStep === 0);
    const maxLength = isNarrow ? 6 : 10;
    layout.ticktext = layout.tickvals.map((index) => formatPlotLabel(levels[index], maxLength));
    layout.automargin = true;
  }
  return layout;
}

function buildMapImage(dataUrl) {
  const { low, high } = view.extent;
  return {
    source: dataUrl, xref: "x", yref: "y", sizing: "stretch", layer: "below",
    x: low[0], y: high[1], sizex: high[0] - low[0], sizey: high[1] - low[1],
  };
}

function getSelectedFeatureIndices() {
  return [getElement("across")?.selectedIndex ?? 0, getElement("up")?.selectedIndex ?? 1];
}

function drawScatterPlot(panel, frame, categoryIndex) {
  const [xFeatureIndex, yFeatureIndex] = getSelectedFeatureIndices();
  const isNarrow = panel.clientWidth < 260;
  const scale = isNarrow ? 0.65 : 1;
  // With one feature there is no y value, so points are spaced vertically by index.
  const isSingleFeature = view.axes.length === 1;
  const projectPoint = (point, index, points) =>
    [point[xFeatureIndex], isSingleFeature ? (index + 0.5) / points.length : point[yFeatureIndex]];
  const buildTrace = (name, coordinates, marker) => ({
    name, type: "scatter", mode: "markers", marker: { ...marker, size: marker.size * scale },
    x: coordinates.map(([x]) => x), y: coordinates.map(([, y]) => y),
  });
  // Hundreds of markers are slow to draw, so training items are zero-length segments of one path.
  const buildDotPath = (coordinates, color, size) => ({
    type: "path", layer: "between", visible: coordinates.length > 0,
    line: { color, width: size * scale },
    path: coordinates.map(([x, y]) => `M${x},${y}L${x},${y}`).join(""),
  });
  const examples = decodePoints(frame.examples[categoryIndex]).map(projectPoint);
  const selectByValidity = (digit) =>
    examples.filter((_, index) => frame.valid[categoryIndex][index] === digit);
  const otherItems = view.items
    .filter((_, index) => index !== categoryIndex)
    .flatMap(decodePoints)
    .map(projectPoint);
  const categoryItems = decodePoints(view.items[categoryIndex]).map(projectPoint);
  const traces = [
    buildTrace("valid", selectByValidity("1"), {
      size: 8, color: TEXT_COLOR, line: { color: "white", width: 0.7 },
    }),
    buildTrace("invalid", selectByValidity("0"), { size: 10, color: VERMILION, symbol: "x" }),
  ];
  Plotly.react(panel, traces, {
    width: panel.clientWidth, height: panel.clientWidth, showlegend: false,
    font: { size: isNarrow ? 9 : 12, color: TEXT_COLOR },
    margin: isNarrow ? { l: 36, r: 2, t: 4, b: 32 } : { l: 54, r: 4, t: 6, b: 44 },
    xaxis: buildAxisLayout(view.axes[xFeatureIndex], isNarrow),
    yaxis: isSingleFeature
      ? { range: [0, 1], visible: false }
      : buildAxisLayout(view.axes[yFeatureIndex], isNarrow),
    shapes: [buildDotPath(otherItems, GRAY, 5), buildDotPath(categoryItems, BLUE, 5)],
    images: view.kind === "map" ? [buildMapImage(view.maps[frame.maps[categoryIndex]])] : [],
  }, STATIC_PLOT_CONFIG);
}

// `stripUrl` is a vertical stack of images, one per tile. A "0" in `validDigits` marks one invalid.
function drawImageStrip(panel, stripUrl, validDigits) {
  const tiles = [...validDigits].map((digit, index) => {
    const image = Object.assign(new Image(), { src: stripUrl, alt: "", decoding: "sync" });
    image.style.aspectRatio = `${view.width} / ${view.height}`;
    image.style.objectPosition = `0 ${(100 * index) / Math.max(1, validDigits.length - 1)}%`;
    const tile = document.createElement("div");
    tile.classList.toggle("wrong", digit === "0");
    tile.append(image);
    return tile;
  });
  panel.replaceChildren(...tiles);
}

function drawConditionPanel(panelId, frame, categoryIndex) {
  const validDigits = frame.valid[categoryIndex];
  const panel = getElement(panelId);
  if (view.kind === "gallery") drawImageStrip(panel, frame.examples[categoryIndex], validDigits);
  else drawScatterPlot(panel, frame, categoryIndex);
  const validCount = [...validDigits].filter((digit) => digit === "1").length;
  getElement(`${panelId}-count`).textContent =
    `${validCount} of ${validDigits.length} in the category`;
  for (const name of data.measures) {
    getElement(`${panelId}-${name}`).textContent = getScore(frame, name).text;
  }
}

function getScore(frame, measure) {
  return frame.scores[data.measures.indexOf(measure)];
}

function drawSeverityCurves(frames, lesion, severityIndex) {
  const buildCurve = (measure, name, color, symbol, dash) => ({
    name, type: "scatter", mode: "lines+markers", cliponaxis: false,
    x: lesion.severities,
    y: lesion.conditions.map((condition) => getScore(frames[condition], measure).value),
    line: { color, dash }, marker: { color, symbol },
  });
  const severity = lesion.severities[severityIndex];
  const panel = getElement("curves");
  Plotly.react(panel, [
    buildCurve("accuracy", "Learning (accuracy)", BLUE, "circle", "solid"),
    buildCurve("validity", "Imagining (validity)", VERMILION, "square", "dot"),
  ], {
    width: panel.clientWidth, height: panel.clientHeight, font: { size: 12, color: TEXT_COLOR },
    margin: { l: 42, r: 8, t: 30, b: 38 },
    legend: {
      orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", font: { size: 11 },
    },
    xaxis: { title: { text: "Severity", standoff: 4 }, range: [-0.03, 1.03], zeroline: false },
    yaxis: { range: [0, 1.04], tickformat: ".0%", dtick: 0.25 },
    shapes: [{
      type: "line", x0: severity, x1: severity, yref: "paper", y0: 0, y1: 1, layer: "below",
      line: { color: GRAY, width: 4 },
    }],
  }, STATIC_PLOT_CONFIG);
}

function setSliderText(sliderId, text) {
  getElement(`${sliderId}-text`).textContent = text;
  getElement(sliderId).setAttribute("aria-valuetext", text);
}

// Call `draw` only if `inputs` or the panel's width changed, which keeps phones responsive.
const lastRenderKeys = new Map();
function redrawIfChanged(id, inputs, draw) {
  const key = JSON.stringify([getElement(id).clientWidth, ...inputs]);
  if (lastRenderKeys.get(id) !== key) draw();
  lastRenderKeys.set(id, key);
}

function updatePage() {
  const option = getElement("lesion").selectedOptions[0];
  const lesion = data.lesions.find((entry) => entry.name === option.value);
  getElement("severity").max = lesion.severities.length - 1;
  const severityIndex = getElement("severity").valueAsNumber;
  const ageIndex = getElement("age").valueAsNumber;
  const categoryIndex = getElement("category").selectedIndex;
  const frames = data.frames[ageIndex];
  const sham = frames[0], lesioned = frames[lesion.conditions[severityIndex]];

  setSliderText("age", data.ages[ageIndex]);
  const severity = lesion.severities[severityIndex];
  setSliderText("severity", severityIndex ? `${severity} out of 1` : "0, which is sham");
  getElement("about-lesion").textContent = `${lesion.name}: ${option.dataset.about}`;
  const formatScoreComparison = (measure) =>
    `${getScore(lesioned, measure).text} (sham ${getScore(sham, measure).text})`;
  getElement("summary").textContent =
    `Averaged over categories, the lesioned subject sorts ${formatScoreComparison("accuracy")} ` +
    "of its trained items correctly, and " +
    `${formatScoreComparison("validity")} of what it imagines is right.`;
  const viewInputs = [ageIndex, categoryIndex, ...getSelectedFeatureIndices()];
  redrawIfChanged("sham", viewInputs, () => drawConditionPanel("sham", sham, categoryIndex));
  redrawIfChanged("lesioned", [...viewInputs, lesion.name, severityIndex], () =>
    drawConditionPanel("lesioned", lesioned, categoryIndex),
  );
  redrawIfChanged("curves", [ageIndex, lesion.name, severityIndex], () =>
    drawSeverityCurves(frames, lesion, severityIndex),
  );
  if (view.kind === "gallery") {
    const { strip, count } = view.items[categoryIndex];
    drawImageStrip(getElement("trained"), strip, "1".repeat(count));
  }
}

// Start at the maximum severity, where the lesion's effect is largest.
getElement("severity").value = getElement("severity").max;
document.addEventListener("input", updatePage);
window.addEventListener("resize", updatePage);
updatePage();
