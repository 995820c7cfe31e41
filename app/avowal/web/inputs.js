// The page's files and microphone, and the mode that follows from them.

const MAX_CLIP_SECONDS = 30;
const TRANSCRIPT_NAME = /\.(srt|vtt|sbv|textgrid|eaf|json|csv|tsv|txt|xlsx?)$/i;
const $ = (id) => document.getElementById(id);

// By the id of the field that shows each.
export const files = { audio: null, cues: null, turns: null };
// The fields whose content was scored with the present audio, and so does not belong to the next.
const scoredFields = new Set();
let audioSeconds = Promise.resolve(0);
let isModeChosen = false;
let recorder = null;
let isRecorderStarting = false;
let onChange;
let onError;

export function watchInputs(callbacks) {
  ({ onChange, onError } = callbacks);
  for (const id of Object.keys(files)) {
    $(id).onchange = () => addFiles([...$(id).files], id);
    $(`remove-${id}`).onclick = () => setFiles({ [id]: null });
  }
  for (const id of ["transcript", "proposition", "speakers"]) {
    $(id).addEventListener("input", () => scoredFields.delete(id));
  }
  $("whole").onchange = () => {
    isModeChosen = true;
    setRecordingMode($("whole").checked);
    onChange();
  };
  $("record").onclick = toggleRecorder;
  document.ondragover = (event) => {
    event.preventDefault();
    $("drop").classList.add("over");
  };
  document.ondragleave = () => $("drop").classList.remove("over");
  document.ondrop = (event) => {
    $("drop").classList.remove("over");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    addFiles([...event.dataTransfer.files], event.target === $("cues") ? "cues" : "audio");
  };
  // After Back, a browser may refill the fields with files that this script no longer has.
  window.onpageshow = () => setTimeout(showFiles);
}

export function setRecordingMode(isRecording) {
  $("whole").checked = $("clip-fields").hidden = isRecording;
  $("recording-fields").hidden = !isRecording;
}

// Resolves when the mode follows from the present files.
export async function updateMode() {
  const { audio, cues } = files;
  const seconds = await audioSeconds;
  if (audio !== files.audio || isModeChosen) return;
  // Audio of unknown length is a recording, unless its words are typed.
  const isLong = !(seconds <= MAX_CLIP_SECONDS) && !$("transcript").value.trim();
  const isClipText = audio && /\.txt$/i.test(cues?.name);
  setRecordingMode(Boolean((cues && !isClipText) || files.turns || (audio && isLong && !isClipText)));
}

export function markAsScored() {
  if (files.audio) for (const id of ["cues", "turns", "transcript", "proposition", "speakers"]) scoredFields.add(id);
}

export function setFiles(changes, knownSeconds) {
  if ("audio" in changes) {
    for (const id of scoredFields) {
      if (id in files) files[id] = null;
      else $(id).value = "";
    }
    scoredFields.clear();
    const seconds = loadAudio(changes.audio);
    audioSeconds = knownSeconds ? Promise.resolve(knownSeconds) : seconds;
  }
  for (const id of Object.keys(changes)) scoredFields.delete(id);
  Object.assign(files, changes);
  isModeChosen = false;
  showFiles();
  onChange();
  updateMode();
}

function addFiles(newFiles, fieldId) {
  const getRole = ({ name, type }) => {
    if (/\.rttm$/i.test(name)) return "turns";
    if (TRANSCRIPT_NAME.test(name)) return "cues";
    return /^(audio|video)\//.test(type) ? "audio" : fieldId;
  };
  const changes = Object.fromEntries(newFiles.map((file) => [getRole(file), file]));
  if (newFiles.length && Object.keys(changes).length === newFiles.length) return setFiles(changes);
  showFiles();
  if (newFiles.length) onError("Add one recording at a time, with at most one transcript and one RTTM file.");
}

function showFiles() {
  for (const [id, file] of Object.entries(files)) {
    const transfer = new DataTransfer();
    if (file) transfer.items.add(file);
    $(id).files = transfer.files;
    $(`remove-${id}`).hidden = !file;
  }
  $("chosen").textContent = files.audio?.name ?? "";
}

// Resolves to its seconds, or NaN if the browser cannot tell.
function loadAudio(file) {
  const player = $("player");
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  player.load();
  player.hidden = !file;
  $("playback").textContent = "";
  if (!file) return Promise.resolve(0);
  const { promise, resolve } = Promise.withResolvers();
  player.onloadedmetadata = () => resolve(player.duration);
  player.onerror = () => {
    player.hidden = true;
    $("playback").textContent = "This browser cannot play the file. It may still be scored.";
    resolve(NaN);
  };
  // A phone may load nothing until the reader presses Play.
  setTimeout(resolve, 3000, NaN);
  player.src = URL.createObjectURL(file);
  return promise;
}

async function toggleRecorder({ detail: clickCount }) {
  if (clickCount > 1 || isRecorderStarting) return;
  if (recorder) return recorder.stop();
  let stream;
  const releaseMicrophone = () => stream?.getTracks().forEach((track) => track.stop());
  isRecorderStarting = true;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ audio: true });
    recorder = new MediaRecorder(stream);
  } catch {
    releaseMicrophone();
    return onError("The microphone is not available. Allow it, and open the page on localhost or HTTPS.");
  } finally {
    isRecorderStarting = false;
  }
  const startTime = performance.now();
  recorder.ondataavailable = ({ data }) => {
    releaseMicrophone();
    recorder = null;
    $("record").textContent = "Record";
    $("score").disabled = false;
    const audio = new File([data], "Your recording", { type: data.type });
    setFiles({ audio, cues: null, turns: null }, (performance.now() - startTime) / 1000);
  };
  recorder.start();
  $("record").textContent = "Stop recording";
  $("score").disabled = true;
}
