// The page's requests. Each failure is an Error with the service's code, and a message for the reader.

// Small, so that a search leaves room for other callers and can show its progress.
const SEARCH_BATCH_SIZE = 16;
const keyField = document.getElementById("key");

const createError = (code, message) => Object.assign(new Error(message), { code });

async function postBody(path, body, signal, headers = {}) {
  const key = keyField.value.trim();
  const options = { method: "POST", body, signal, headers: { ...headers, ...(key && { "X-API-Key": key }) } };
  const response = await fetch(path, options).catch(() => {
    throw createError("connection_failed", "The service could not be reached. Check that it is running.");
  });
  if (response.ok) return response;
  const problem = await response
    .json()
    .catch(() => ({ detail: `The service answered ${response.status}. Try again.` }));
  if (response.status === 401) {
    document.getElementById("access").open = true;
    keyField.focus();
    problem.detail = key ? "That API key is wrong." : "This service needs an API key. Enter it above.";
  }
  throw createError(problem.code ?? "http_error", problem.detail);
}

export function postForm(path, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) body.append(name, value);
  return postBody(path, body, signal);
}

// Yields each line of /analyze, up to the last.
export async function* readLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const readChunk = () => reader.read().catch(() => ({ done: true }));
  let incompleteLine = "";
  for (let chunk = await readChunk(); !chunk.done; chunk = await readChunk()) {
    const lines = (incompleteLine + chunk.value).split("\n");
    incompleteLine = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      yield line;
      if (line.done) return;
    }
  }
  throw createError("stream_cut", "The results stopped before the recording's end.");
}

// Each utterance's result for a proposition, from its words alone, or undefined if it has none.
export async function rateUtterances(utterances, proposition, signal, showProgress) {
  const results = [];
  const indices = [...utterances.keys()].filter((index) => utterances[index].belief);
  for (let start = 0; start < indices.length; start += SEARCH_BATCH_SIZE) {
    showProgress(start / indices.length);
    const batch = indices.slice(start, start + SEARCH_BATCH_SIZE);
    const items = batch.map((index) => {
      const { question, transcript } = utterances[index];
      return { transcript: question ? `${question} ${transcript}` : transcript, proposition };
    });
    const response = await postBody("belief/batch", JSON.stringify({ items }), signal, {
      "Content-Type": "application/json",
    });
    for (const [position, result] of (await response.json()).results.entries()) {
      if (result.error) throw createError(result.error.code, result.error.detail);
      results[batch[position]] = result;
    }
  }
  return results;
}
