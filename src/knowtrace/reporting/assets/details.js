// One skill's panel. Strings only ever become text nodes, so a name cannot turn into markup.
const PARAMETERS = ["prior", "learn", "forget", "guess", "slip"];
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const fixed = (value, digits) => (value === null ? "–" : value.toFixed(digits));
const percent = (value, digits = 1) => (value === null ? "–" : `${(100 * value).toFixed(digits)}%`);
const whole = (count) => count.toLocaleString("en");

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function smallTable(headings, rows, marked = -1) {
  const row = ([first, ...rest], at) =>
    element("tr", at === marked ? { class: "own" } : {}, element("th", { scope: "row" }, first),
      ...rest.map((cell) => element("td", {}, cell)));
  const head = element("tr", {}, ...headings.map((text) => element("th", { scope: "col" }, text)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows.map(row)));
}

function parameterTable(skill) {
  const rows = PARAMETERS.flatMap((name, at) => {
    if (name === "forget" && !content.forgetting) return [];
    const [low, high] = skill.intervals[at];
    const scale = element("span", { class: "scale", "aria-hidden": "true" });
    if (low !== null) scale.append(element("i", { style: `left:${percent(low)};width:${percent(high - low)}` }));
    scale.append(element("b", { style: `left:${percent(skill[name])}` }));
    return [[capital(name), fixed(skill[name], 3), low === null ? "–" : `${fixed(low, 2)}–${fixed(high, 2)}`, scale]];
  });
  return smallTable(["Parameter", "Value", "95% interval", "0 to 1"], rows);
}

function practiceTable(skill) {
  const rows = skill.costs.map(([threshold, answers, unready, going]) =>
    [`${threshold}${threshold === content.threshold ? " (in use)" : ""}`, fixed(answers, 1), percent(unready), percent(going)]);
  const own = skill.costs.findIndex(([threshold]) => threshold === content.threshold);
  return smallTable(["Threshold", "Answers needed", "False mastery", `Not done after\u00a0${content.cap}`], rows, own);
}

function findingList(skill) {
  const item = (kind, label, text) => element("li", {}, element("span", { class: `tag ${kind}` }, label), " ", text);
  const items = [
    // The audit's findings, which follow, say these two in full.
    ...skill.reasons.filter(([code]) => !["unsafe", "out_of_reach"].includes(code)).map(([code, why]) =>
      item("warning", content.kinds[code].title, `${why} ${content.kinds[code].advice}`)),
    ...skill.findings.map(([severity, message]) => item(severity, capital(severity), message)),
  ];
  return items.length ? element("ul", { class: "findings" }, ...items) : element("p", { class: "lead" }, "No findings.");
}

function studentList(skill) {
  if (!skill.behind) return [];
  const cut = skill.behind.length < skill.behind_count ? `; the ${skill.behind.length} with most answers` : "";
  const items = skill.behind.map(([student, answers, known]) =>
    element("li", {}, element("bdi", {}, student), element("small", {}, `answers: ${answers}, belief: ${fixed(known, 3)}`)));
  return [
    element("h4", {}, `Students who have not mastered it (${whole(skill.behind_count)}${cut})`),
    element("ul", { class: "students" }, ...items),
  ];
}

function facts(skill) {
  if (!content.logged) return [];
  const text = skill.answers
    ? `Students: ${whole(skill.students)}, of whom ${percent(skill.mastered, 0)} have mastered it. ` +
      `Answers: ${whole(skill.answers)}, of which ${percent(skill.right, 0)} are right.`
    : "The log has no right or wrong answers for this skill.";
  return [element("p", { class: "lead" }, text)];
}

// Fills `parent`, which must be on the page already unless a width is given.
function showDetails(parent, skill, width) {
  const { curve } = skill, observed = "observed" in curve;
  const chart = element("div", { class: "chart" });
  const caption = observed
    ? "Dots, with 95% intervals, should follow the solid line: it allows for who has left."
    : "What the model expects of a new class.";
  parent.append(
    ...facts(skill),
    findingList(skill),
    element("div", { class: "pair" },
      element("figure", {}, chart, element("figcaption", {}, caption)),
      element("div", {}, parameterTable(skill), practiceTable(skill))),
    ...studentList(skill),
  );
  const points = curve.opportunity.map((_, at) => Object.fromEntries(Object.keys(curve).map((key) => [key, curve[key][at]])));
  draw(chart, observed ? "observed" : "expected", points, width);
}
