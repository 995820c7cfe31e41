// A strip for each speaker, with a bar for each utterance.

class Timeline {
  #strips = new Map();
  #chart = createElement("div", "");

  constructor(duration, createName) {
    Object.assign(this, { duration, createName });
    const ends = [0, duration].map((seconds) => createElement("span", "", formatTime(seconds)));
    this.element = createElement(
      "div",
      "",
      createElement("h2", "", "Timeline"),
      createElement("p", "note", "A bar rises as far as the speaker is sure of a statement, and falls with doubt."),
      this.#chart,
      createElement("div", "ends note", ...ends),
    );
  }

  add({ start, end, speaker, transcript, belief, sincerity }, onclick) {
    const score = getScore(belief) ?? 0;
    const title = [transcript, sincerity && `Sincerity: ${describeSincerity(sincerity)}`].filter(Boolean).join("\n");
    const bar = Object.assign(createElement("div", ""), { title, onclick });
    Object.assign(bar.style, {
      left: `${(100 * Math.min(start, this.duration)) / this.duration}%`,
      width: `${(100 * Math.max(0, Math.min(end, this.duration) - start)) / this.duration}%`,
      [score < 0 ? "top" : "bottom"]: "50%",
      height: formatPercent(Math.abs(score) / 6),
      background: getScoreColor(score),
    });
    this.#getStrip(speaker).append(bar);
  }

  #getStrip(speaker) {
    if (!this.#strips.has(speaker)) {
      // The rows give the same information to keyboard and screen reader users.
      this.#strips.set(speaker, Object.assign(createElement("div", "strip"), { ariaHidden: "true" }));
      this.#chart.append(createElement("div", "note", this.createName(speaker)), this.#strips.get(speaker));
    }
    return this.#strips.get(speaker);
  }
}
