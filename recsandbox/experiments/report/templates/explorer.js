// Everything goes in through append(), so titles and a model's words stay text.
// The address holds who is shown, so that a link, a reload and Back all agree with the page.
const data = JSON.parse(document.getElementById("explorer-data").textContent);
const element = id => document.getElementById(id);
const SIDES = ["left", "right"];
const ENDINGS = {left: "left", page_limit: "saw every page", exhausted: "ran out of items", failed: "failed"};
const names = data.trials.map(trial => trial.name);
const usual = {user: data.losers?.[0]?.[0] ?? data.agents[0].user, left: names[0], right: names[1] ?? names[0]};
let shown = usual;

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function slot([title, watched, rating, chance, feeling]) {
  const did = !watched ? "Skipped" : rating === null ? "Watched" : `Watched, rated ${rating}`;
  const odds = chance === null ? "" : ` · ${Math.round(100 * chance)}% likely to watch`;
  return make("div", watched ? "card watched" : "card",
    make("p", "", title), make("p", "quiet", did + odds), make("p", "quiet", feeling));
}

function visit(seen) {
  const source = seen.templated ? "These sentences are templates, not a model's words." : "In the model's own words.";
  return make("div", "",
    make("h3", "", `Visit ${seen.round}${seen.day > seen.round ? `, on day ${seen.day}` : ""}: ${ENDINGS[seen.ended]}`),
    make("p", "quiet", seen.profile && `The model was told: ${seen.profile}`),
    ...seen.pages.flatMap((page, at) => [make("h4", "quiet", `Page ${at + 1}`), make("div", "page", ...page.map(slot))]),
    ...(seen.interview ? [make("h4", "", "Exit interview"), make("blockquote", "", seen.interview), make("p", "quiet", source)] : []),
    make("details", "", make("summary", "", `Memories (${seen.memories.length})`),
      make("ol", "", ...seen.memories.map(memory => make("li", "", memory)))));
}

function command(user) {
  const quoted = word => /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
  const folder = location.protocol === "file:"
    ? decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "").replace(/^\/(?=\w:)/, "") : "RUN_FOLDER";
  return `recsandbox show ${quoted(folder)} --user ${quoted(user)}`;
}

function show() {
  const at = data.agents.findIndex(person => person.user === shown.user), person = data.agents[at];
  element("user").value = shown.user;
  element("profile").replaceChildren(make("h3", "", `User ${shown.user}`), ...(person
    ? [...person.words.map(words => make("p", "", words)), make("p", "quiet", person.traits.join(" · "))]
    : [make("p", "", "This page does not hold that user. If they had an agent, this shows its sessions:"),
      make("code", "", command(shown.user))]));
  for (const side of SIDES) {
    const trial = data.trials.find(each => each.name === shown[side]) ?? data.trials[0], visits = trial.visits[at];
    element(side).value = trial.name;
    element(`${side}-visits`).replaceChildren(...(visits?.length === 0
      ? [make("p", "quiet", "This agent never came.")] : (visits ?? []).map(visit)));
  }
}

const address = changes => `#${new URLSearchParams({...shown, ...changes})}`;

function follow() {
  const asked = new URLSearchParams(location.hash.slice(1)), isLink = asked.has("user");
  // A section's anchor names nobody, so its entry of the history remembers who was shown.
  shown = isLink ? {...usual, ...Object.fromEntries(asked)} : history.state ?? shown;
  history.replaceState(shown, "");
  show();
  if (isLink) element("explorer").scrollIntoView();
}

function extremes(label, users) {
  const links = users.map(([user, gap]) =>
    Object.assign(make("a", "", `${user} (${gap > 0 ? "+" : ""}${gap})`), {href: address({...usual, user})}));
  return make("p", "", `${label} with ${usual.left} against ${usual.right}, in ${data.count} items: `, ...links.flatMap(link => [link, " "]));
}

for (const side of SIDES) {
  names.forEach(name => element(side).add(new Option(name, name)));
  element(side).onchange = () => location.hash = address({[side]: element(side).value});
}
element("right").closest(".side").hidden = names.length < 2;
element("users").append(...data.agents.map(person => new Option(person.user, person.user)));
element("extremes").append(...[["Biggest winners", data.winners], ["Biggest losers", data.losers]]
  .filter(([, users]) => users?.length).map(([label, users]) => extremes(label, users)));
element("find").onsubmit = element("user").onchange = event => {
  event.preventDefault();
  if (element("user").value.trim()) location.hash = address({user: element("user").value.trim()});
};
addEventListener("hashchange", follow);
addEventListener("pageshow", follow);
follow();
