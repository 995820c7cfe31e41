// A recording's results, on the page and in the report: its summary, its timeline and its rows.

const SPEECH_ACTS = ["statement", "promise", "answer", "question", "request", "apology", "social"];
const SCORE_FILTERS = {
  "Any score": () => true,
  Sure: ({ label }) => label === "certainly_true",
  "Partly sure": ({ label }) => label === "probably_true" || label === "possibly_true",
  Uncommitted: ({ label }) => label === "uncertain",
  "Doubts or rejects": ({ label }) => label?.endsWith("_false"),
  "No statement": ({ label }) => label === "no_statement",
};
// Nearer to 0, an utterance says little or nothing about the searched statement.
const MIN_MATCH_SCORE = 1;

class RecordingView {
  utterances = [];
  #rows = [];
  #names = new Map();
  #nameNodes = [];
  #summary = createElement("div", "speakers");
  #notice = Object.assign(createElement("p", "problem"), { role: "status" });
  #count = Object.assign(createElement("p", "note"), { role: "status" });
  #list = createElement("ol", "utterances");
  #timeline;
  #filters;
  #search;
  #searchRequest = new AbortController();
  #searchedText = "";
  #current = null;
  #stopAt = Infinity;

  // `rateUtterances` gives each utterance's result for a proposition. Without it, the search is for words.
  constructor(container, player, { duration, proposition, rateUtterances }) {
    Object.assign(this, { player, proposition, rateUtterances });
    this.#timeline = new Timeline(duration, (speaker) => this.#createName(speaker));
    this.#timeline.element.hidden = true;
    container.replaceChildren(
      createElement("h2", "", "Who committed to what"),
      createElement("p", "", proposition ? `Each utterance is rated against ${quoteText(proposition)}.` : ""),
      this.#notice,
      this.#summary,
      this.#timeline.element,
      createElement("h2", "", "Utterances"),
      this.#buildControls(),
      this.#count,
      this.#list,
    );
    player.ontimeupdate = () => player.currentTime >= this.#stopAt && player.pause();
    player.onpause = () => (this.#stopAt = Infinity);
  }

  add(utterance) {
    const index = this.utterances.push(utterance) - 1;
    const { start, speaker, transcript, belief } = utterance;
    if (transcript && !this.#names.has(speaker)) {
      this.#names.set(speaker, "");
      this.#filters.speaker.append(createElement("option", "", this.#createName(speaker)));
    }
    const scores = createElement("span", "scores note");
    const button = createButton(
      "",
      () => this.#play(index),
      createElement(
        "span",
        "when note",
        start !== null && `${formatTime(start)} `,
        transcript ? this.#createName(speaker) : "",
      ),
      createElement("span", "words", ...(belief ? highlightClaims(belief) : [transcript])),
      scores,
    );
    const row = { utterance, button, scores, element: createElement("li", "", button) };
    this.#rows.push(row);
    this.#setResult(row, belief, Boolean(this.proposition));
    if (this.#isShown(row)) this.#list.append(row.element);
    if (start !== null && transcript) {
      this.#timeline.element.hidden = false;
      this.#timeline.add(utterance, () => this.showUtterance(index));
    }
  }

  finish(speakers) {
    this.#summary.replaceChildren(...speakers.map((summary) => buildSpeakerSummary(summary, this)));
    this.#search.disabled = false;
    this.#updateList();
  }

  showNotice(text) {
    this.#notice.textContent = text;
  }

  getName(speaker) {
    return this.#names.get(speaker) || (speaker ?? "Unknown speaker");
  }

  rename(speaker, name) {
    this.#names.set(speaker, name.trim());
    for (const [key, node] of this.#nameNodes) if (key === speaker) node.data = this.getName(speaker);
  }

  getRenamedUtterances() {
    return this.utterances.map((row) => ({ ...row, speaker: this.#names.get(row.speaker) || row.speaker }));
  }

  showUtterance(index) {
    const { element, button } = this.#rows[index];
    if (!element.isConnected) {
      for (const select of Object.values(this.#filters)) select.selectedIndex = 0;
      this.#search.value = "";
      this.#runSearch();
    }
    button.scrollIntoView({ block: "center" });
    button.focus();
    this.#play(index);
  }

  #createName(speaker) {
    const node = new Text(this.getName(speaker));
    this.#nameNodes.push([speaker, node]);
    return node;
  }

  #buildControls() {
    const createSelect = (ariaLabel, options) =>
      Object.assign(createElement("select", "", ...options.map((text) => new Option(text))), {
        ariaLabel,
        onchange: () => this.#updateList(),
      });
    this.#filters = {
      speaker: createSelect("Speaker", ["Any speaker"]),
      act: createSelect("Speech act", ["Any speech act", ...SPEECH_ACTS]),
      score: createSelect("Score", Object.keys(SCORE_FILTERS)),
      order: createSelect("Sort", ["By time", "By speaker", "By speech act", "Surest first", "Most doubted first"]),
    };
    const label = this.rateUtterances ? "Search by a statement" : "Search for words";
    this.#search = Object.assign(createElement("input", ""), {
      type: "search",
      ariaLabel: label,
      placeholder: this.rateUtterances ? "Search: a refund was promised" : label,
      disabled: true,
    });
    // A search by the model waits for Enter.
    this.#search.addEventListener("input", () => (this.#search.value && this.rateUtterances) || this.#runSearch());
    this.#search.addEventListener("keydown", ({ key }) => key === "Enter" && this.#runSearch());
    const submit = this.rateUtterances ? createButton("", () => this.#runSearch(), "Search") : null;
    return createElement("div", "row controls", this.#search, submit, ...Object.values(this.#filters));
  }

  async #runSearch() {
    this.#searchRequest.abort();
    const { signal } = (this.#searchRequest = new AbortController());
    const text = this.#search.value.trim();
    let results = null;
    if (text && this.rateUtterances) {
      try {
        const showProgress = (share) => (this.#count.textContent = `Searching\u2026 ${formatPercent(share)}`);
        results = await this.rateUtterances(this.utterances, text, signal, showProgress);
        signal.throwIfAborted();
      } catch (error) {
        if (!signal.aborted) this.#count.textContent = `The search failed. ${error.message}`;
        return;
      }
    }
    this.#searchedText = text;
    for (const [index, row] of this.#rows.entries()) {
      this.#setResult(row, results ? results[index] : row.utterance.belief, Boolean(results ?? this.proposition));
    }
    this.#updateList();
  }

  #setResult(row, result, hasProposition) {
    const { belief, sincerity, error } = row.utterance;
    const score = getScore(result);
    Object.assign(row, { score, label: result?.label });
    const onlyClaim = result?.claims?.length === 1 && !hasProposition ? result.claims[0].text : null;
    const stance = result && capitalize(describeStance(result, hasProposition, onlyClaim));
    const notes = [
      belief?.speech_act !== "statement" && belief?.speech_act,
      sincerity && `Sincerity: ${describeSincerity(sincerity)}`,
      error?.detail,
      ...((belief ?? sincerity)?.warnings ?? []).map((warning) => formatLabel(warning.code)),
    ];
    row.scores.replaceChildren(
      createElement("span", "stance", stance, score !== null && ` (${formatSigned(score)})`),
      notes.filter(Boolean).join(" \u00b7 "),
    );
    row.button.style.borderLeftColor = score === null ? "transparent" : getScoreColor(score);
  }

  #isShown(row) {
    const { speaker, act, score } = this.#filters;
    const { transcript, belief } = row.utterance;
    const words = this.#searchedText.toLowerCase().split(/\s+/);
    const isMatch = this.rateUtterances
      ? Math.abs(row.score) >= MIN_MATCH_SCORE
      : words.every((word) => transcript.toLowerCase().includes(word));
    return (
      (!this.#searchedText || isMatch) &&
      (!speaker.selectedIndex || row.utterance.speaker === [...this.#names.keys()][speaker.selectedIndex - 1]) &&
      (!act.selectedIndex || belief?.speech_act === act.value) &&
      SCORE_FILTERS[score.value](row)
    );
  }

  #updateList() {
    const getActIndex = ({ utterance }) => [...SPEECH_ACTS, undefined].indexOf(utterance.belief?.speech_act ?? undefined);
    // Rows without a score come last.
    const comparators = [
      () => 0,
      (first, second) => this.getName(first.utterance.speaker).localeCompare(this.getName(second.utterance.speaker)),
      (first, second) => getActIndex(first) - getActIndex(second),
      (first, second) => (second.score ?? -4) - (first.score ?? -4),
      (first, second) => (first.score ?? 4) - (second.score ?? 4),
    ];
    const rows = this.#rows.filter((row) => this.#isShown(row)).sort(comparators[this.#filters.order.selectedIndex]);
    this.#list.replaceChildren(...rows.map((row) => row.element));
    const verb = this.rateUtterances ? "affirm or deny" : "have the words";
    const reason = this.#searchedText ? ` ${verb} ${quoteText(this.#searchedText)}` : "";
    this.#count.textContent = `${rows.length} of ${formatCount(this.#rows.length, "utterance")}${reason}.`;
  }

  #play(index) {
    const { utterance, button } = this.#rows[index];
    this.#current?.removeAttribute("aria-current");
    this.#current = button;
    button.setAttribute("aria-current", "true");
    if (!this.player.getAttribute("src") || utterance.start === null) return;
    this.player.currentTime = utterance.start;
    this.#stopAt = utterance.end;
    this.player.play().catch((error) => {
      if (error.name !== "AbortError") this.#count.textContent = "This browser cannot play the file.";
    });
  }
}
