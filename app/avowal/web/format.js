// The wording and the elements that all results share.
// This and the scripts of the recording's view are not modules, so that the one-file report can inline them.

// Strings become text nodes, so a transcript is never read as markup.
function createElement(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter((child) => child != null && child !== false));
  return element;
}

function createButton(className, onclick, ...children) {
  return Object.assign(createElement("button", className, ...children), { type: "button", onclick });
}

const formatSigned = (score) => (score >= 0.05 ? "+" : score <= -0.05 ? "\u2212" : "") + Math.abs(score).toFixed(1);
const formatPercent = (share) => `${Math.round(100 * share)}%`;
const formatLabel = (label) => label.replaceAll("_", " ");
const formatTime = (seconds) => new Date(1000 * seconds).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const quoteText = (text) => `\u201c${text}\u201d`;
const capitalize = (text) => text[0].toUpperCase() + text.slice(1);

// Each takes a quoted statement as its object, and none says that the statement is true or false.
const STANCES = {
  certainly_true: "is sure of",
  probably_true: "is fairly sure of",
  possibly_true: "is only partly sure of",
  uncertain: "does not commit to",
  possibly_false: "somewhat doubts",
  probably_false: "doubts",
  certainly_false: "rejects",
};
const ANSWERS = {
  certainly_true: "yes",
  probably_true: "probably",
  possibly_true: "perhaps",
  uncertain: "neither yes nor no",
  possibly_false: "perhaps not",
  probably_false: "probably not",
  certainly_false: "no",
};

const getScore = (result) => (result && result.label !== "no_statement" ? result.belief : null);

// `shownText` is highlighted beside the description, which then need not repeat it.
function describeStance(result, hasProposition, shownText = null) {
  if (result.label === "no_statement") return "makes no statement";
  const statement = result.statement && result.statement !== shownText ? quoteText(result.statement) : "this";
  if (!hasProposition && result.speech_act === "answer" && !result.claims.length) {
    return `answers ${ANSWERS[result.label]} to ${statement}`;
  }
  const isPromise = !hasProposition && result.speech_act === "promise" && result.label === "certainly_true";
  return `${isPromise ? "promises" : STANCES[result.label]} ${statement}`;
}

const describeSincerity = ({ confident, label }) => (confident ? `Sounds ${formatLabel(label)}` : "Can't tell");

function getScoreColor(score, strength = Math.abs(score) / 3) {
  return `color-mix(in srgb, var(${score < 0 ? "--false" : "--true"}) ${formatPercent(strength)}, var(--unsure))`;
}

// The transcript, with its claims and their markers marked.
function highlightClaims({ transcript, claims }) {
  // The offsets count code points.
  const characters = Array.from(transcript);
  const isMarker = characters.map(() => false);
  for (const { marker, start, end } of (claims ?? []).filter((claim) => claim.marker)) {
    const length = Array.from(marker).length;
    const getDistance = (index) => Math.max(0, start - index - length, index - end);
    const [nearest] = [...characters.keys()]
      .filter((index) => characters.slice(index, index + length).join("") === marker)
      .sort((first, second) => getDistance(first) - getDistance(second));
    if (nearest !== undefined) isMarker.fill(true, nearest, nearest + length);
  }
  const buildText = (start, end) => {
    const nodes = [];
    for (let first = start, index = start + 1; index <= end; index++) {
      if (index < end && isMarker[index] === isMarker[first]) continue;
      const text = characters.slice(first, index).join("");
      nodes.push(isMarker[first] ? createElement("b", "marker", text) : text);
      first = index;
    }
    return nodes;
  };
  let position = 0;
  const nodes = (claims ?? []).flatMap(({ start, end, belief, label }) => {
    const mark = createElement("mark", "claim", ...buildText(start, end));
    mark.title = `The speaker ${STANCES[label]} this (${formatSigned(belief)})`;
    mark.style.setProperty("--claim", getScoreColor(belief));
    const before = buildText(position, start);
    position = end;
    return [...before, mark];
  });
  return [...nodes, ...buildText(position, characters.length)];
}
