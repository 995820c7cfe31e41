import { buildBeliefCard, buildSincerityCard } from "./cards.js";
import { downloadCsv } from "./csv.js";
import { files, markAsScored, setFiles, setRecordingMode, updateMode, watchInputs } from "./inputs.js";
import { postForm, rateUtterances, readLines } from "./service.js";

const $ = (id) => document.getElementById(id);
const getText = (id) => $(id).value.trim();
const getTypedFields = () => JSON.stringify(["transcript", "proposition", "speakers"].map(getText));

let activeRequest = new AbortController();
// What the shown results came from, as `getTypedFields` gives it.
let scoredFields = null;
// The text that was recognized in the present audio.
let recognizedText = null;
let saveCsv = null;

function clearResults() {
  activeRequest.abort();
  activeRequest = new AbortController();
  scoredFields = saveCsv = null;
  $("error").textContent = $("status").textContent = "";
  for (const id of ["belief", "sincerity", "timeline", "stop"]) $(id).hidden = true;
  updateStaleness();
}

function updateStaleness() {
  const isStale = Boolean(saveCsv) && scoredFields !== getTypedFields();
  $("stale").hidden = !isStale;
  for (const id of ["belief", "timeline"]) $(id).classList.toggle("stale", isStale);
  $("download").hidden = !saveCsv || isStale || !$("stop").hidden;
}

function showError(message) {
  $("error").textContent = message;
  $("error").scrollIntoView({ block: "nearest" });
}

function showCard(id, children) {
  $(id).replaceChildren(...children);
  $(id).hidden = false;
}

function getCsvName(suffix = "") {
  const name = (files.audio ?? files.cues)?.name.replace(/(.)\.\w+$/, "$1") ?? "text";
  return `${name}-scores${suffix}.csv`;
}

async function scoreClip(signal) {
  const { audio, cues } = files;
  const [typedText, proposition] = ["transcript", "proposition"].map(getText);
  // Recognized text that is sent back would count as given, and lose its warnings and its wider interval.
  const transcript = cues ?? (typedText === recognizedText ? "" : typedText);
  const fetchResult = async (path, fields) => (await postForm(path, fields, signal)).json();
  const [belief, sincerity] = await Promise.allSettled([
    fetchResult("belief", { audio, transcript, proposition }),
    audio && fetchResult("sincerity", { audio }),
  ]);
  signal.throwIfAborted();
  if (belief.reason?.code === "audio_too_long" && !transcript) {
    setRecordingMode(true);
    return scoreRecording(signal);
  }
  const isRecognized = belief.value?.transcript_source === "recognised";
  if (isRecognized && getText("transcript") === typedText) {
    $("transcript").value = recognizedText = belief.value.transcript;
    scoredFields = JSON.stringify(JSON.parse(scoredFields).with(0, recognizedText));
  }
  if (belief.value) showCard("belief", buildBeliefCard(belief.value, Boolean(proposition)));
  if (sincerity.value) showCard("sincerity", buildSincerityCard(sincerity.value));
  const error = belief.reason ?? sincerity.reason;
  if (belief.value || sincerity.value) {
    const row = {
      transcript: belief.value?.transcript ?? typedText,
      belief: belief.value,
      sincerity: sincerity.value,
      error: error && { code: error.code, detail: error.message },
    };
    saveCsv = () => downloadCsv([row], proposition, getCsvName());
    $("results").scrollIntoView({ block: "nearest" });
  }
  if (error) throw error;
  return isRecognized ? "The transcript was recognised. Correct it if need be." : "";
}

async function scoreRecording(signal) {
  const proposition = getText("proposition");
  const fields = { audio: files.audio, transcript: files.cues, speakers: files.turns ?? getText("speakers") };
  const response = await postForm("analyze", { ...fields, proposition }, signal);
  const duration = Number(response.headers.get("X-Audio-Duration"));
  const view = new RecordingView($("timeline"), $("player"), { duration, proposition, rateUtterances });
  let suffix = "-partial";
  let position = "its start";
  $("timeline").hidden = false;
  try {
    for await (const line of readLines(response)) {
      signal.throwIfAborted();
      if (line.done) {
        suffix = "";
        view.finish(line.speakers);
        view.showNotice((line.warnings ?? []).map((warning) => warning.detail).join(" "));
        $("timeline").scrollIntoView({ block: "start" });
        return line.utterances ? `Done: ${formatCount(line.utterances, "utterance")}.` : "No speech was found.";
      }
      view.add(line);
      saveCsv = () => downloadCsv(view.getRenamedUtterances(), proposition, getCsvName(suffix));
      const count = view.utterances.length;
      position = line.end === null ? `utterance ${count}` : `${formatTime(line.end)} of ${formatTime(duration)}`;
      $("status").textContent = `Scored up to ${position}\u2026`;
    }
  } finally {
    if (suffix) view.showNotice(`These results are partial: scoring stopped at ${position}, so there is no summary.`);
  }
}

async function submitForm(event) {
  event.preventDefault();
  clearResults();
  const { signal } = activeRequest;
  await updateMode();
  if (signal.aborted) return;
  const isRecording = $("whole").checked;
  if (!files.audio && !files.cues && (isRecording || !getText("transcript"))) {
    return showError("Choose a file, record, or pick a sample first.");
  }
  scoredFields = getTypedFields();
  markAsScored();
  $("status").textContent = "Scoring\u2026";
  $("stop").hidden = false;
  let status = "";
  let failure = null;
  try {
    status = await (isRecording ? scoreRecording : scoreClip)(signal);
  } catch (error) {
    if (signal.aborted) status = saveCsv ? "Stopped. The results are partial." : "Stopped.";
    else failure = error;
  }
  if (signal !== activeRequest.signal) return;
  $("status").textContent = status;
  $("stop").hidden = true;
  updateStaleness();
  if (failure) showError(failure.message);
}

async function scoreSample({ sample, words }) {
  clearResults();
  const { signal } = activeRequest;
  try {
    const response = await fetch(`samples/${sample}`, { signal });
    if (!response.ok) throw new Error(response.statusText);
    setFiles({ audio: new File([await response.blob()], sample), cues: null, turns: null });
  } catch {
    if (!signal.aborted) showError("The sample could not be downloaded. Check that the service is running.");
    return;
  }
  [$("transcript").value, $("proposition").value] = [words, ""];
  $("form").requestSubmit();
}

watchInputs({
  onChange() {
    recognizedText = null;
    clearResults();
  },
  onError: showError,
});
$("form").onsubmit = submitForm;
$("form").oninput = updateStaleness;
$("stop").onclick = () => activeRequest.abort();
$("download").onclick = () => saveCsv();
for (const button of document.querySelectorAll("[data-sample]")) button.onclick = () => scoreSample(button.dataset);
