// The participant page's entry point. It renders `view`, the JSON state that each POST to the server returns.
import { createButton, createElement } from "./dom.js";
import { MESSAGES } from "./messages.js";
import { renderQuestion } from "./question.js";
import { loadValue, saveValue } from "./storage.js";

const RETRY_DELAY_MS = 1500;
const REQUEST_TIMEOUT_MS = 20000;
const MAX_COMMENT_LENGTH = 4000;
const MAX_PROLIFIC_ID_LENGTH = 200;
const REJECTION_STATUSES = [404, 409, 422];

const basePath = location.pathname;
// Participants who are midway through a study depend on these localStorage keys.
const tokenKey = `${basePath} token`;
const prolificIdKey = `${basePath} prolific`;
const query = new Map([...new URLSearchParams(location.search)].map(([name, value]) => [name.toLowerCase(), value]));
const main = document.querySelector("main");
const connectionError = document.querySelector("#connection-error");
const newToken = generateToken();
const prolificId = (query.get("prolific_pid") ?? loadValue(prolificIdKey) ?? "").slice(0, MAX_PROLIFIC_ID_LENGTH);
let language = (query.get("lang") ?? navigator.language).toLowerCase().startsWith("zh") ? "zh" : "en";
let view;

function generateToken() {
  return [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

function sendVisit(consents) {
  // Read the token on each call, because another tab may have stored one since this page loaded.
  const token = loadValue(tokenKey) ?? newToken;
  if (consents) {
    saveValue(tokenKey, token);
    // A later visit without the PROLIFIC_PID parameter must resolve to the same participant.
    saveValue(prolificIdKey, prolificId);
  }
  return sendRequest("visit", { token, prolific_id: prolificId, language, consents });
}

// Retries until the server acknowledges the request, then renders the new view. Every request is idempotent.
async function sendRequest(path, body) {
  main.inert = true;
  for (;;) {
    try {
      const response = await fetch(`${basePath}/${path}`, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      });
      if (response.ok) {
        view = await response.json();
        break;
      }
      // `detail` distinguishes the server's rejection (a stale view or a wrong URL) from a proxy's error page.
      if (REJECTION_STATUSES.includes(response.status) && (await response.json()).detail) {
        if (path !== "visit") return sendVisit(false);
        view = { stage: "unknown" };
        break;
      }
    } catch {
      // The network or the server is down.
    }
    connectionError.textContent = MESSAGES[language].retrying;
    connectionError.hidden = false;
    await new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS));
  }
  connectionError.hidden = true;
  main.inert = false;
  renderPage();
}

function declineConsent() {
  view.stage = "declined";
  renderPage();
}

function closeInstructions() {
  saveValue(`${view.ticket} instructed`, true);
  renderPage();
}

function resetParticipant() {
  saveValue(tokenKey, null);
  saveValue(prolificIdKey, null);
  location.reload();
}

function toggleLanguage() {
  language = language === "zh" ? "en" : "zh";
  const url = new URL(location);
  url.searchParams.set("lang", language);
  history.replaceState(null, "", url);
  if (view) renderPage();
}

// Returns the saved draft of the current step, or `defaultValue`, and a function that saves a new one.
function openDraft(defaultValue) {
  const key = `${view.ticket} draft`;
  const { step } = view;
  const draft = loadValue(key);
  return [draft?.step === step ? draft.value : defaultValue, (value) => saveValue(key, { step, value })];
}

function renderSection(heading, ...children) {
  return [createElement("section", {}, createElement("h1", { tabIndex: -1 }, heading), ...children)];
}

function createParagraph(text) {
  return createElement("p", {}, text);
}

const RENDERER_BY_STAGE = {
  unknown: (messages) => renderSection(messages.unknownStudy),
  declined: (messages) => renderSection(messages.declined),
  consent: (messages) =>
    renderSection(
      view.title[language],
      createParagraph(view.consent[language]),
      createButton(messages.agree, () => sendVisit(true)),
      createButton(messages.decline, declineConsent, { className: "secondary" }),
    ),
  instructions: (messages) =>
    renderSection(
      messages.instructionsHeading,
      createParagraph(messages.formatIntroduction(view)),
      createParagraph(messages[`${view.mode}Instructions`]),
      createParagraph(messages.generalInstructions),
      createButton(messages.start, closeInstructions),
    ),
  question(messages) {
    const [values, saveDraft] = openDraft(Array(view.pictures).fill(null));
    const { ticket, step } = view;
    const submitAnswer = () => sendRequest(`${ticket}/answer`, { step, given: values });
    return renderQuestion({ view, messages, language, basePath, values, saveDraft, submitAnswer });
  },
  comment(messages) {
    const [value, saveDraft] = openDraft("");
    const textarea = createElement("textarea", {
      value,
      rows: 5,
      maxLength: MAX_COMMENT_LENGTH,
      "aria-label": messages.comment,
      oninput: () => saveDraft(textarea.value),
    });
    const submitComment = () => sendRequest(`${view.ticket}/finish`, { comment: textarea.value });
    return renderSection(messages.comment, textarea, createButton(messages.finish, submitComment));
  },
  done: (messages) =>
    renderSection(
      messages.thanks,
      createParagraph(messages.completionCode),
      createElement("output", { id: "code" }, view.code),
      query.has("shared") && createButton(messages.nextParticipant, resetParticipant),
    ),
};

function renderPage() {
  const messages = MESSAGES[language];
  const needsInstructions = view.stage === "question" && view.step === 0 && !loadValue(`${view.ticket} instructed`);
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
  document.title = document.querySelector("#title").textContent = view.title?.[language] ?? "";
  document.querySelector("#language").textContent = messages.otherLanguage;
  Object.assign(document.querySelector("#progress"), { hidden: !view.ticket, max: view.steps ?? 1, value: view.step ?? 0 });
  main.dataset.step = view.step ?? "";
  main.replaceChildren(...RENDERER_BY_STAGE[needsInstructions ? "instructions" : view.stage](messages));
  scrollTo(0, 0);
  main.querySelector("h1").focus({ preventScroll: true });
}

document.querySelector("#language").onclick = toggleLanguage;
sendVisit(false);
