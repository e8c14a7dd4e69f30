// Keeps a rater's answers, and offers them as the CSV file that `medcycle rating-table` reads.
"use strict";
const forms = [...document.forms];
const [save, rater, progress] = ["save", "rater", "progress"].map(id => document.getElementById(id));
const columns = save.dataset.columns.split(" ");
const lastRater = `medcycle ${forms[0].dataset.item}`;
const place = () => `${lastRater} by ${rater.value.trim()}`;

// A browser may refuse storage to a local file. The answers then last as long as the page.
function stored(key, value) {
  try {
    return value === undefined ? localStorage.getItem(key) : localStorage.setItem(key, value);
  } catch {
    return null;
  }
}

function update() {
  const rows = forms.map(form => columns.map(name => form.elements[name].value));
  const areDone = forms.map((form, n) => form.classList.toggle("done", !rows[n].includes("") && form.checkValidity()));
  progress.textContent = `${areDone.filter(Boolean).length} of ${forms.length} cases complete`;
  const lines = [["item", ...columns], ...rows.map((row, n) => [forms[n].dataset.item, ...row])];
  save.href = `data:text/csv,${encodeURIComponent(lines.map(line => `${line.join(",")}\n`).join(""))}`;
  save.download = `${save.dataset.stem}-${rater.value.trim() || "filled"}.csv`;
  stored(place(), JSON.stringify(rows));
  stored(lastRater, rater.value);
}

// Shows the named rater's own answers, and never another's.
function restore() {
  const rows = JSON.parse(stored(place()) ?? "[]");
  forms.forEach(form => form.reset());
  rows.forEach((row, n) => columns.forEach((name, column) => { forms[n].elements[name].value = row[column]; }));
  update();
}

for (const form of forms) {
  form.addEventListener("input", update);
  form.addEventListener("submit", event => event.preventDefault());
}
// Answers that were given before any name belong to the first name that is typed.
let wasNamed = Boolean(rater.value = stored(lastRater) ?? "");
rater.addEventListener("change", () => {
  const isNew = !stored(place());
  if (wasNamed || !isNew) restore();
  else update();
  if (!wasNamed && isNew) stored(`${lastRater} by `, "[]");
  wasNamed = Boolean(rater.value.trim());
});
save.addEventListener("click", event => forms.every(form => form.reportValidity()) || event.preventDefault());
restore();
