// Searching, sorting, opening and printing the table of skills.
const PRINTED_UNASKED = 12;
const [table, search, reason, count, printed] = ["table", "search", "reason", "count", "printed"].map((id) =>
  document.getElementById(id));
const plain = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const bodies = [...table.tBodies];
const skills = content.skills.map((skill, place) => ({ ...skill, place, body: bodies[place], words: plain(skill.name) }));
const ordered = [...skills];
const isOpen = (skill) => skill.body.rows.length > 1;
const shownHeadings = () => [...table.tHead.rows[0].cells].filter((cell) => cell.offsetWidth).length;

function filter() {
  const words = plain(search.value).split(/\s+/), wanted = reason.value;
  let shown = 0;
  for (const skill of skills) {
    const flagged = !wanted || skill.reasons.some(([code]) => wanted === "any" || code === wanted);
    skill.body.hidden = !(flagged && words.every((word) => skill.words.includes(word)));
    shown += !skill.body.hidden;
  }
  const all = `${whole(skills.length)} skill${skills.length === 1 ? "" : "s"}`;
  count.textContent = !shown ? "No skill matches." : shown === skills.length ? all : `${whole(shown)} of ${all}`;
  // On paper the controls are gone, so the count says what narrowed the table.
  const limits = [wanted && reason.selectedOptions[0].text, search.value.trim() && `“${search.value.trim()}”`];
  count.dataset.limits = limits.filter(Boolean).map((limit) => ` · ${limit}`).join("");
}

function sort(button) {
  const key = button.dataset.sort, heading = button.parentElement, before = heading.getAttribute("aria-sort");
  const rising = before ? before === "descending" : key === "name" || key === "place";
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", rising ? "ascending" : "descending");
  const compare = key === "name" ? new Intl.Collator(undefined, { numeric: true }).compare : (a, b) => a - b;
  // Blanks go last either way.
  ordered.sort((a, b) =>
    (a[key] === null) - (b[key] === null) || (rising ? 1 : -1) * compare(a[key], b[key]) || a.place - b.place);
  for (const skill of ordered) table.append(skill.body);
}

function toggle(skill, open = !isOpen(skill)) {
  if (open === isOpen(skill)) return;
  skill.body.querySelector("button").setAttribute("aria-expanded", open);
  if (open) {
    const cell = element("td", { colspan: shownHeadings() });
    skill.body.append(element("tr", { class: "details screen" }, cell));
    const name = skill.body.querySelector("bdi");
    if (name.scrollHeight > name.clientHeight + 2) cell.append(element("h3", {}, name.cloneNode(true)));
    showDetails(cell, skill);
  } else {
    erase(skill.body.querySelector(".chart"));
    skill.body.rows[1].remove();
  }
}

function narrowTo(code) {
  [search.value, reason.value] = ["", code];
  filter();
}

function reveal(skill) {
  if (skill.body.hidden) narrowTo("");
  toggle(skill, true);
  skill.body.scrollIntoView();
  skill.body.querySelector("button").focus({ preventScroll: true });
}

function followAddress() {
  const skill = skills[/^#skill-(\d+)$/.exec(location.hash)?.[1]];
  if (skill) reveal(skill);
}

search.addEventListener("input", filter);
reason.addEventListener("change", filter);
document.addEventListener("click", ({ target }) => {
  const control = target.closest("a, button");
  if (control?.dataset.sort) sort(control);
  else if (control?.dataset.reason) narrowTo(control.dataset.reason);
  else if (control?.dataset.open) reveal(skills[control.dataset.open]);
  else if (control?.hasAttribute("aria-expanded")) toggle(skills[bodies.indexOf(control.closest("tbody"))]);
});
addEventListener("hashchange", followAddress);
// A panel that spanned the hidden columns too would bring them back as blank space.
addEventListener("resize", () => {
  for (const cell of table.querySelectorAll(".details > td")) cell.colSpan = shownHeadings();
});
followAddress();

// Vega draws in promises alone, which all settle before the browser lays out the pages.
addEventListener("beforeprint", () => {
  const shown = ordered.filter((skill) => !skill.body.hidden), opened = shown.filter(isOpen);
  const chosen = opened.length ? opened : shown.slice(0, PRINTED_UNASKED);
  const note = opened.length ? "The skills that were open on screen."
    : `The first ${chosen.length} in the table. To print others, open them first.`;
  if (!chosen.length) return;
  printed.replaceChildren(element("h2", {}, "Skill by skill"));
  if (chosen.length < shown.length) printed.append(element("p", { class: "lead" }, note));
  for (const skill of chosen) {
    const article = element("article", {}, element("h3", {}, element("bdi", {}, skill.name)));
    printed.append(article);
    showDetails(article, skill, PRINT_WIDTH);
  }
});
addEventListener("afterprint", () => {
  printed.querySelectorAll(".chart").forEach(erase);
  printed.replaceChildren();
});
