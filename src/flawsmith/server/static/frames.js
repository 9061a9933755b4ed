// Inspecting frames, and correcting the answers.
import { $, ask, formOf, make, model, onFiles, report, tell } from "./common.js";

const frames = [];
let shown = null;
let turn = Promise.resolve();

onFiles($("frames"), (files) => {
  const added = files.map((file) => ({ file, answer: null, marks: [], changed: false }));
  frames.push(...added);
  show(added[0] ?? shown);
  for (const frame of added) turn = turn.then(() => inspect(frame)); // one at a time: the line has the other workers
});

async function inspect(frame) {
  frame.answer = await ask("review/look", "POST", formOf([frame.file])).catch((error) => ({ reason: error.message }));
  const { defects = [], outlines } = frame.answer;
  frame.marks = defects.map((found, index) => ({
    label: found.label,
    found,
    path: outlines[index],
    shape: found.mask ? { counts: found.mask.counts } : { box: found.box },
  }));
  if (frame === shown) show(frame);
  else list();
}

function verdictOf({ answer }) {
  if (!answer) return ["waiting", "…"];
  if (answer.reason) return ["cannot_inspect", "cannot inspect"];
  return answer.verdict ? [answer.verdict, answer.verdict] : ["named", answer.label];
}

function list() {
  const counts = new Map();
  $("list").replaceChildren(...frames.map((frame) => {
    const [kind, word] = verdictOf(frame);
    if (frame.answer) counts.set(word, (counts.get(word) ?? 0) + 1);
    const badge = make("span", { class: `verdict ${kind}` }, word);
    const name = make("span", {}, frame.file.name + (frame.changed ? " •" : ""));
    return make("li", {}, make("button", { "aria-current": frame === shown, onclick: () => show(frame) }, name, badge));
  }));
  $("tally").textContent = [...counts].map(([word, count]) => `${count} ${word}`).join(", ");
}

function show(frame) {
  if (!frame) return;
  shown = frame;
  list();
  const answer = frame.answer ?? {};
  const [kind, word] = verdictOf(frame);
  $("nothing").hidden = true;
  $("frame").hidden = false;
  tell($("verdict"), word, `verdict ${kind}`);
  $("name").textContent = frame.file.name;
  $("remark").textContent = answer.reason ?? (answer.drift ? `Lighting drift: ${answer.drift}.` : "");
  $("remark").hidden = !$("remark").textContent;
  $("viewport").hidden = !answer.picture;
  $("correcting").hidden = !correctable();
  tell($("saved"), "");
  if (answer.picture) draw();
  if (answer.scores) {
    const likeliest = Object.entries(answer.scores).sort((a, b) => b[1] - a[1]);
    fillTable(["Class", "Score"], likeliest.map(([label, score]) => row("", label, score.toFixed(2))));
  } else tabulate();
}

// A black frame that was saved as good would teach the next model to accept such frames.
const correctable = () => ["ok", "defect"].includes(shown.answer?.verdict);
const ring = (points) => `M${points.join(" ")}z`;
const corners = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];
const stateOf = (mark) => (mark.wrong ? "wrong" : !mark.found ? "drawn" : mark.found.rejected ? "rejected" : "accepted");

function draw() {
  const { picture, width, height, ignored = [] } = shown.answer;
  const fit = Math.min($("viewport").clientWidth / width, (0.56 * innerHeight) / height) * $("zoom").value;
  const svg = $("picture");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.style.width = `${Math.floor(width * fit)}px`;
  svg.replaceChildren(
    make("image", { href: picture, width, height, preserveAspectRatio: "none" }),
    ...ignored.map((region) => make("path", { class: "ignored", d: ring(region.polygon ?? corners(region.box)) })),
    ...shown.marks.flatMap((mark, index) => {
      const [x, y] = mark.found?.box ?? mark.corner;
      const place = { x: Math.min(x, width - 20 / fit), y: Math.max(y - 6 / fit, 14 / fit), "font-size": 15 / fit };
      return [make("path", { class: stateOf(mark), d: mark.path }), make("text", place, String(index + 1))];
    }),
  );
}

function row(kind, ...cells) {
  return make("tr", { class: kind }, ...cells.map((cell) => make("td", {}, cell)));
}

function fillTable(titles, rows) {
  $("defects").hidden = !rows.length;
  $("defects").tHead.replaceChildren(make("tr", {}, ...titles.map((title) => make("th", {}, title))));
  $("defects").tBodies[0].replaceChildren(...rows);
}

function tabulate() {
  const rows = shown.marks.map((mark, index) => {
    const onchange = (event) => change(() => (mark.label = event.target.value));
    const label = make("input", { list: "classes", value: mark.label, "aria-label": "Class", onchange });
    if (!mark.found) {
      const remove = make("button", { onclick: () => change(() => shown.marks.splice(index, 1)) }, "Remove");
      return row("drawn", index + 1, label, "", "", "", "", "drawn", remove);
    }
    const { length, width, area, x, y, unit } = mark.found.size;
    const [l, w, a, ...at] = [length, width, area, x, y].map((value) =>
      unit === "mm" && value < 0.1 ? value.toPrecision(2) : value.toFixed(unit === "mm" ? 2 : 0));
    const toggle = make("button", { onclick: () => change(() => (mark.wrong = !mark.wrong)) }, mark.wrong ? "Undo" : "Not a defect");
    const figures = [mark.found.score.toFixed(2), `${l} × ${w} ${unit}`, `${a} ${unit}²`, at.join(", ")];
    return row(stateOf(mark), index + 1, label, ...figures, mark.wrong ? "false alarm" : stateOf(mark), toggle);
  });
  fillTable(["", "Class", "Score", "Length × width", "Area", "x, y", "", ""], rows);
  const count = kept().length;
  $("save").textContent = count ? `Save with ${count} defect${count > 1 ? "s" : ""}` : "Save as a good frame";
}

const kept = () => shown.marks.filter((mark) => !mark.wrong);

function change(edit) {
  edit();
  shown.changed = true;
  setTimeout(() => show(shown)); // not while an input is losing its focus
}

$("picture").onpointerdown = (down) => {
  const svg = $("picture");
  if (down.button || !correctable()) return;
  const label = $("label").value.trim();
  if (!label) return tell($("saved"), "Name the class first.", "failed");
  const { width, height } = shown.answer;
  const pointOf = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    return [[x, width], [y, height]].map(([value, most]) => Math.round(10 * Math.min(Math.max(value, 0), most)) / 10);
  };
  const points = [pointOf(down)];
  const bounds = () => [Math.min, Math.max].flatMap((end) => [0, 1].map((axis) => end(...points.map((p) => p[axis]))));
  const boxed = model.boxed.includes(label);
  const outline = () => ring(boxed ? corners(bounds()) : points);
  const path = svg.appendChild(make("path", { class: "drawn" }));
  svg.setPointerCapture(down.pointerId);
  svg.onpointermove = (event) => {
    points.push(pointOf(event));
    path.setAttribute("d", outline());
  };
  svg.onpointerup = svg.onpointercancel = () => {
    svg.onpointermove = svg.onpointerup = svg.onpointercancel = null;
    const box = bounds();
    if (points.length < 3 || box[2] - box[0] < 1 || box[3] - box[1] < 1) return path.remove();
    change(() => shown.marks.push({ label, corner: box, path: outline(), shape: boxed ? { box } : { polygon: points } }));
  };
};

$("save").onclick = () =>
  report($("save"), $("saved"), "Saving…", async () => {
    const frame = shown;
    const defects = JSON.stringify(kept().map(({ label, shape }) => ({ label, ...shape })));
    const { message } = await ask("review/corrections", "POST", formOf([frame.file], { defects }));
    frame.changed = false;
    list();
    return message;
  });

$("zoom").oninput = window.onresize = () => shown?.answer?.picture && $("viewport").clientWidth && draw();
window.onbeforeunload = (event) => {
  if (frames.some((frame) => frame.changed)) event.preventDefault();
};
