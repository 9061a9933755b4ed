// Text only ever enters the page as text nodes and attribute values, never as markup.

const SVG = new Set(["svg", "image", "path", "text"]);

export const $ = (id) => document.getElementById(id);

export function make(tag, attributes = {}, ...children) {
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export async function ask(path, method = "GET", body = undefined) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const reply = await fetch(path, { method, body, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  const answer = await reply.json().catch(() => ({ detail: reply.statusText }));
  if (!reply.ok) throw Object.assign(new Error(answer.detail), { status: reply.status });
  return answer;
}

export function formOf(files, fields = {}) {
  const form = new FormData();
  for (const file of files) form.append("file", file);
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  return form;
}

export function tell(status, text, kind = "") {
  status.textContent = text;
  status.className = kind;
}

/** Keeps the button from being pressed twice, and says how it went. */
export async function report(button, status, waiting, work) {
  button.disabled = true;
  tell(status, waiting, "muted");
  try {
    tell(status, await work(), "done");
  } catch (error) {
    tell(status, error.message, "failed");
  }
  button.disabled = false;
}

/** Files that are chosen, or dropped anywhere in the input's section. */
export function onFiles(input, take) {
  const section = input.closest("section");
  input.onchange = () => {
    take([...input.files]);
    input.value = "";
  };
  section.ondragover = (event) => event.preventDefault();
  section.ondrop = (event) => {
    event.preventDefault();
    take([...event.dataTransfer.files]);
  };
}

export const model = {};

export async function readModel() {
  Object.assign(model, await ask("model"));
  const threshold = model.threshold === null ? "" : `, threshold ${model.threshold.toFixed(2)}`;
  $("model").textContent = `${model.kind} ${model.version}${threshold}`;
  $("classes").replaceChildren(...model.classes.map((value) => make("option", { value })));
  $("label").value ||= model.classes[0];
}
