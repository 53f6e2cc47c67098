// Calls to the service. A failure says what happened and what to do.
const PATIENCE = 10, UPDATE_PATIENCE = 40; // seconds; an update may wait 30 for the model's file

export class Failure extends Error {
  // `status` is absent if the service itself did not answer. `column` names the value at fault.
  constructor(message, status, column) {
    super(message);
    Object.assign(this, { status, column });
  }
}

export async function call(path, body, token) {
  const seconds = token ? UPDATE_PATIENCE : PATIENCE;
  const request = { signal: AbortSignal.timeout(1000 * seconds), cache: "no-store", headers: {} };
  if (body) {
    Object.assign(request, { method: "POST", body: JSON.stringify(body) });
    request.headers["Content-Type"] = "application/json";
  }
  // A header holds bytes, and the service reads them as UTF-8.
  if (token) request.headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;
  let response, answer;
  try {
    response = await fetch(path, request);
    answer = JSON.parse(await response.text(), (_, x) => (x === -1e308 ? -Infinity : x));
  } catch {
    let what = "The service cannot be reached. Check that plainbayes serve is running";
    if (response) what = `The answer (status ${response.status}) is not the service's. Check that it is running, and any proxy`;
    if (request.signal.aborted) what = `The service did not answer in ${seconds} seconds. It may be busy or frozen; restart it if this goes on`;
    throw new Failure(`${what}, then try again.`);
  }
  if (!response.ok) {
    throw new Failure(answer.detail ?? `The service answered ${response.status}.`, response.status, answer.column);
  }
  return { ...answer, revision: response.headers.get("Model-Revision") };
}
