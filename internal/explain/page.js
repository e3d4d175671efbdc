"use strict";
// Everything from the run reaches the document through textContent, so it stays text.
const $ = id => document.getElementById(id);

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent: text, className}));
}

// The golden angle keeps neighbouring arguments far apart in hue.
function tint(element, arg) {
  element.classList.toggle("tinted", arg >= 0);
  element.style.setProperty("--hue", 205 + arg * 137.5);
}

for (const finding of run.findings) {
  add($("findings"), "li", `${finding.check}: ${finding.message}`).onclick = () => finding.step >= 0 && show(finding.step);
}
for (const a of run.arguments) {
  const item = add($("arguments"), "li", `${a.arg} ${a.name}: ${a.from} → ${a.to}`, a.wrong ? "wrong" : "");
  item.title = a.value;
  tint(item, a.arg);
}

const lines = new Map();
for (const line of run.lines ?? []) {
  for (const label of line.labels ?? []) add(add($("code"), "tr", "", "label"), "td", label + ":").colSpan = 3;
  const row = add($("code"), "tr", "", line.faulty ? "faulty" : "");
  add(row, "td", line.offset);
  tint(add(row, "td", line.arg >= 0 ? line.arg : ""), line.arg);
  add(row, "td", line.text);
  row.onclick = () => {
    const step = run.steps.findIndex(s => s.offset === line.offset);
    if (step >= 0) show(step);
  };
  lines.set(line.offset, row);
}

const cells = run.cells.map(cell => {
  const row = add($(cell.onStack ? "stack" : "registers"), "tr");
  add(row, "td", cell.name, cell.onStack ? "faint" : "");
  return {...cell, row, value: add(row, "td", "", "value"), note: add(row, "td")};
});

const steps = run.steps ?? [];
const faults = run.findings.map(f => f.step).filter(step => step >= 0);
let current = 0;

// show draws the state just before a step, and marks what the step before it changed.
function show(step) {
  if (steps.length === 0) return;
  current = Math.max(0, Math.min(step, steps.length - 1));
  const contents = cells.map(cell => cell.content);
  for (const earlier of steps.slice(0, current)) {
    for (const change of earlier.changes ?? []) contents[change.cell] = change;
  }
  const now = steps[current], changed = steps[current - 1]?.changes ?? [];
  cells.forEach((cell, i) => {
    const content = contents[i];
    cell.value.textContent = cell.words > 1 ? `(${cell.words} words)` : content.value;
    cell.note.textContent = cell.onStack ? cell.meaning : content.origin;
    cell.row.title = content.origin;
    cell.row.classList.toggle("junk", content.junk);
    cell.row.classList.toggle("changed", changed.includes(content));
    cell.row.classList.toggle("free", cell.onStack && cell.depth > now.depth);
    cell.row.classList.toggle("top", cell.onStack && cell.depth === now.depth);
    tint(cell.value, content.arg);
  });
  for (const [offset, row] of lines) row.classList.toggle("now", offset === now.offset);
  for (const row of document.querySelectorAll(".now, #stack .changed")) row.scrollIntoView({block: "nearest"});
  const where = current === run.handoverStep ? `at ${run.handover}` : now.inside ? `in ${now.inside}` : `before offset ${now.offset}`;
  $("position").textContent = `step ${current} of ${steps.length - 1}, ${where}`;
  $("slider").value = current;
}

const moves = {
  first: () => show(0),
  last: () => show(steps.length - 1),
  back: () => show(current - 1),
  next: () => show(current + 1),
  handover: () => run.handoverStep >= 0 && show(run.handoverStep),
  fault: () => faults.length > 0 && show(faults[(faults.indexOf(current) + 1) % faults.length]),
};
for (const button of document.querySelectorAll("button")) button.onclick = moves[button.id];
$("handover").disabled = run.handoverStep < 0;
$("fault").disabled = faults.length === 0;
$("slider").max = steps.length - 1;
$("slider").oninput = event => show(Number(event.target.value));

const keys = {Home: "first", End: "last", ArrowLeft: "back", ArrowUp: "back", ArrowRight: "next", ArrowDown: "next", p: "handover", f: "fault"};
document.addEventListener("keydown", event => {
  const move = moves[keys[event.key]];
  if (move && !event.ctrlKey && !event.metaKey && !event.altKey) {
    event.preventDefault();
    move();
  }
});
show(run.start);
