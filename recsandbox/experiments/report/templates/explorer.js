// Everything goes in through append(), so titles and a model's words stay text.
const data = JSON.parse(document.getElementById("explorer-data").textContent);
const [agent, trial, profile, visits] = ["agent", "trial", "profile", "visits"].map(id => document.getElementById(id));
const ENDINGS = {left: "left", page_limit: "saw every page", exhausted: "ran out of items", failed: "failed"};

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function slot([title, watched, rating, chance, feeling]) {
  const did = !watched ? "Skipped" : rating === null ? "Watched" : `Watched, rated ${rating}`;
  const odds = chance === null ? "" : ` · ${Math.round(100 * chance)}% likely`;
  return make("div", watched ? "card watched" : "card",
    make("p", "", title), make("p", "quiet", did + odds), make("p", "quiet", feeling));
}

function visit(seen) {
  const source = seen.templated ? "These sentences are templates, not a model's words." : "In the model's own words.";
  return make("div", "",
    make("h3", "", `Round ${seen.round}${seen.day > seen.round ? `, on day ${seen.day}` : ""}: ${ENDINGS[seen.ended]}`),
    make("p", "quiet", seen.profile && `The model was told: ${seen.profile}`),
    ...seen.pages.flatMap((page, at) => [make("h4", "quiet", `Page ${at + 1}`), make("div", "page", ...page.map(slot))]),
    ...(seen.interview ? [make("h4", "", "Exit interview"), make("blockquote", "", seen.interview), make("p", "quiet", source)] : []),
    make("details", "", make("summary", "", `Memories (${seen.memories.length})`),
      make("ol", "", ...seen.memories.map(memory => make("li", "", memory)))));
}

function show() {
  const person = data.agents[agent.value];
  profile.replaceChildren(...person.words.map(words => make("p", "", words)), make("p", "quiet", person.traits.join(" · ")));
  visits.replaceChildren(...data.trials[trial.value].visits[agent.value].map(visit));
}

data.agents.forEach((person, at) => agent.add(new Option(`${at} (user ${person.user})`, at)));
data.trials.forEach(({name}, at) => trial.add(new Option(name, at)));
agent.onchange = trial.onchange = show;
show();
