// One clip's results. The helpers come from format.js.

// A smaller difference is within what another microphone makes.
const MIN_VOICE_EFFECT = 0.25;

function buildScale(fraction, ends, range) {
  const bar = createElement("div", "scale", createElement("div", "point"));
  bar.firstChild.style.left = formatPercent(fraction);
  if (range) {
    bar.append(createElement("div", "range"));
    Object.assign(bar.lastChild.style, { left: formatPercent(range[0]), right: formatPercent(1 - range[1]) });
  }
  return [bar, createElement("div", "ends note", ...ends.map((end) => createElement("span", "", end)))];
}

function buildFooter({ warnings, model }, ...details) {
  const lines = [...details, `Model ${model.name}@${model.version}, trained on: ${model.trained_on}`];
  return [
    ...warnings.map((warning) => createElement("p", "warning", warning.detail)),
    createElement(
      "details",
      "",
      createElement("summary", "", "Technical details"),
      ...lines.map((line) => createElement("p", "note", line)),
    ),
  ];
}

function describeVoiceEffect({ belief, modalities: { text, audio } }) {
  if (text === undefined || audio === undefined) return "";
  if (Math.abs(belief - text) < MIN_VOICE_EFFECT) return "The voice changed little: this comes from the words.";
  const direction = belief < text ? "lowered" : "raised";
  return `The words alone give ${formatSigned(text)}. The voice ${direction} that to ${formatSigned(belief)}.`;
}

export function buildBeliefCard(result, hasProposition) {
  const heading = [
    createElement("h2", "", "Commitment"),
    createElement("p", "verdict", `The speaker ${describeStance(result, hasProposition)}.`),
    createElement("blockquote", "", ...highlightClaims(result)),
  ];
  if (result.label === "no_statement") {
    return [...heading, createElement("p", "", `Speech act: ${result.speech_act}.`), ...buildFooter(result)];
  }
  const toFraction = (score) => (score + 3) / 6;
  const otherClaims = (result.claims ?? []).filter((claim) => claim.text !== result.statement);
  const [low, high] = result.interval.map(formatSigned);
  return [
    ...heading,
    ...otherClaims.map(({ text, label, belief }) =>
      createElement("p", "", `The speaker ${STANCES[label]} ${quoteText(text)} (${formatSigned(belief)}).`),
    ),
    ...buildScale(
      toFraction(result.belief),
      ["\u22123 rejects it", "uncommitted", "+3 sure of it"],
      result.interval.map(toFraction),
    ),
    createElement("p", "", `Score ${formatSigned(result.belief)}. Listeners would likely rate it ${low} to ${high}.`),
    createElement("p", "voice", describeVoiceEffect(result)),
    ...buildFooter(
      result,
      `Label: ${formatLabel(result.label)}, in the speaker's view. The range is a 90% interval.`,
      ...Object.entries(result.modalities).map(([name, score]) => `The ${name} head alone: ${formatSigned(score)}`),
    ),
  ];
}

function describeRelative(relative) {
  const comparison = Math.abs(relative) < 1 ? "about as sincere as" : `${relative < 0 ? "less" : "more"} sincere than`;
  return `It sounds ${comparison} this speaker's other speech (${formatSigned(relative)} standard deviations).`;
}

export function buildSincerityCard(result) {
  const explanation = result.confident
    ? "This is how the delivery sounds, not whether the words are true."
    : "The delivery gives too weak a signal either way.";
  return [
    createElement("h2", "", "Sincerity"),
    createElement("p", "verdict", describeSincerity(result)),
    createElement("p", "", explanation),
    ...(typeof result.relative === "number" ? [createElement("p", "", describeRelative(result.relative))] : []),
    ...(result.confident ? buildScale(result.probability, ["not sincere", "sincere"]) : []),
    ...buildFooter(
      result,
      `Probability of sincere: ${formatPercent(result.probability)}`,
      `Members: ${result.members.map(({ name, probability }) => `${name} ${formatPercent(probability)}`).join(", ")}`,
    ),
  ];
}
