// One speaker's part of a recording's summary.

const SUMMARY_LISTS = { promises: "promise", firm_claims: "firm claim", hedges: "hedge", doubts: "doubt" };
const MAX_OPEN_COUNT = 5;

function buildSpeakerSummary(summary, view) {
  const { speaker, seconds, utterances } = summary;
  const name = Object.assign(createElement("input", "name"), {
    type: "text",
    value: view.getName(speaker),
    ariaLabel: `Name of ${view.getName(speaker)}`,
    title: "Type to rename this speaker",
    oninput: () => view.rename(speaker, name.value),
  });
  const talkTime = seconds === null ? "" : `${formatTime(seconds)} of talk in `;
  const lists = Object.entries(SUMMARY_LISTS).map(([key, noun]) =>
    buildMomentList(formatCount(summary[key].length, noun), summary[key], key !== "firm_claims", view),
  );
  if (view.proposition) {
    lists.unshift(buildMomentList(`${summary.matches.length} on the statement`, summary.matches, true, view));
  }
  const note = createElement("p", "note", talkTime + formatCount(utterances, "utterance"));
  return createElement("div", "speaker", name, note, ...lists);
}

function buildMomentList(title, indices, opensIfShort, view) {
  if (!indices.length) return createElement("p", "empty note", title);
  const links = indices.map((index) => {
    const { start, belief, question } = view.utterances[index];
    return createButton(
      "moment",
      () => view.showUtterance(index),
      start !== null && createElement("span", "note", `${formatTime(start)} `),
      ...highlightClaims(belief),
      question && createElement("span", "note", ` (to ${quoteText(question)})`),
    );
  });
  const details = createElement("details", "", createElement("summary", "", title), createElement("div", "", ...links));
  details.open = opensIfShort && indices.length <= MAX_OPEN_COUNT;
  return details;
}
