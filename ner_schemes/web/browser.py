"""Holds the app's JavaScript and CSS. The styles that results share with the report are in `render/stylesheet.py`."""

# ruff: noqa: E501

from ner_schemes.web.controls import CONTROLS
from ner_schemes.web.llm_answers import LLM_ANSWERS

HEAD = r"""<script>
// The browser's session storage outlasts a reload, which Gradio also does by itself after a network cut.
// The storage may be full or forbidden, so these two functions never throw.
function nerStore(key, value) {
  try {
    sessionStorage.removeItem(`ner-schemes ${key}`);
    sessionStorage.setItem(`ner-schemes ${key}`, JSON.stringify(value));
    return true;
  } catch { return false; }
}

function nerStored(key) {
  try { return JSON.parse(sessionStorage.getItem(`ner-schemes ${key}`)); } catch { return null; }
}

// Nothing is saved under a key until its earlier value has been restored, because that would overwrite it.
const nerRestoredKeys = new Set();

function nerSaveTab(key, id) {
  if (nerRestoredKeys.has(key)) nerStore(key, id);
}

// A tab inside another tab may be drawn only when the outer tab is opened, so this waits for the tab's button.
function nerRestoreTab(key) {
  const id = nerStored(key);
  const button = document.querySelector(`[role=tab][data-tab-id="${id}"]`);
  if (id && !button) return void setTimeout(nerRestoreTab, 100, key);
  button?.click();
  nerRestoredKeys.add(key);
}

// Saves the values of a tool's fields, followed by the message to show after a reload. An upload is saved as its path
// on the server.
function nerSaveFields(key, values) {
  if (!nerRestoredKeys.has(key) || nerStore(key, [...values, ""])) return;
  const message = '<div class="ner"><p class="message error">The page was reloaded, and your pasted text was too long to keep. Paste it again, or upload it as a file.</p></div>';
  nerStore(key, [...values.map(value => value?.length > 10000 ? "" : value), message]);
}

function nerRestoreFields(key, values) {
  nerRestoredKeys.add(key);
  return nerStored(key) ?? [...values, ""];
}

// The choices are the open section, its filters and its page. Each example has its own, and so has the visitor's data.
const nerChoicesByKey = {};
function nerChoicesKey(tool) {
  return `${tool} choices ${document.querySelector(`#${tool} .examples :checked`)?.value}`;
}

function nerChoicesText(tool) {
  const key = nerChoicesKey(tool);
  return JSON.stringify(nerChoicesByKey[key] ?? nerStored(key) ?? {});
}

function nerChoose(tool, changes) {
  const key = nerChoicesKey(tool);
  nerChoicesByKey[key] = {...JSON.parse(nerChoicesText(tool)), page: "1", ...changes};
  nerStore(key, nerChoicesByKey[key]);
}

// If every change sent its own request, the replies could arrive in any order. So a rerun waits for a short pause, and
// then presses one hidden button. It does so only if the tool is in view and its values differ from those last sent.
const nerRuns = {};
function nerScheduleRun(tool, changes) {
  const run = Object.assign(nerRuns[tool] ??= {}, changes);
  clearTimeout(run.timer);
  run.timer = setTimeout(() => {
    const isInView = document.getElementById(tool)?.offsetParent;
    if (!isInView || run.values === run.sentValues) return;
    run.sentValues = run.values;
    document.getElementById(`rerun-${tool}`).click();
  }, 250);
}

function nerRerunIfChanged(tool, values) {
  const comparable = values.map(value => Array.isArray(value) ? value.map(file => file.path).join() : value || "");
  nerScheduleRun(tool, {values: JSON.stringify(comparable)});
}

function nerRerun(tool) {
  nerScheduleRun(tool, {sentValues: null});
}

// Handles the tool's main button, and returns whether any box holds data. On a phone, the result is below the form.
function nerPress(tool, boxes) {
  nerRerun(tool);
  if (matchMedia("(max-width: 62rem)").matches) document.querySelector(`#${tool} .answer`).scrollIntoView();
  return boxes.some(box => box?.length);
}

// Gradio appends each upload to the earlier ones and does not say which are new, so count the files as they are chosen.
let nerFilesJustChosen = 0;
for (const name of ["change", "drop"])
  addEventListener(name, event => nerFilesJustChosen = (event.dataTransfer ?? event.target).files?.length || nerFilesJustChosen, true);

// New files replace the earlier ones, unless they complete a brat document: a.ann after a.txt, or a.txt after a.ann.
function nerReplaceUploads(files) {
  const earlier = files.slice(0, -nerFilesJustChosen), added = files.slice(-nerFilesJustChosen);
  const nameOf = file => file.orig_name.toLowerCase();
  const partnerOf = name => name.replace(/\.(ann|txt)$/, extension => extension === ".ann" ? ".txt" : ".ann");
  const addedNames = added.map(nameOf);
  const kept = earlier.filter(file => !addedNames.includes(nameOf(file)));
  const completesDocument = kept.some(file => addedNames.includes(partnerOf(nameOf(file))));
  return completesDocument ? [...kept, ...added] : added;
}
</script>"""

# This runs once for each HTML component that shows a result. Gradio provides `element`, `trigger` and `watch`.
# `trigger` accepts only the names of Gradio's own events, so `widgets.py` listens for the nearest of those.
RESULT_SCRIPT = """
const tool = element.closest(".tool").id;
const openFolds = new Set();

function choose(control) {
  nerChoose(tool, {...Object.fromEntries(new FormData(control.form)), [control.name]: control.value});
  trigger("select");
  if (control.name === "page") element.scrollIntoView();
}

// Fields of one name are joined, as in tag_column = "gold,predicted".
function pickedColumns(form) {
  const fields = new FormData(form);
  const names = new Set([...form.querySelectorAll("[name]")].map(field => field.name));
  const joined = name => fields.getAll(name).some(Boolean) ? fields.getAll(name).join() : "";
  return Object.fromEntries([...names].map(name => [name, joined(name)]));
}

element.addEventListener("change", ({target}) => { if (!target.closest(".picker")) choose(target); });
element.addEventListener("click", ({target}) => {
  const action = target.dataset;
  if ("choice" in action) choose(target);
  if ("copy" in action) trigger("copy");
  if ("settings" in action) trigger("apply", {settings: JSON.parse(action.settings)});
  if ("columns" in action) trigger("apply", {settings: pickedColumns(target.form)});
  if ("download" in action) {
    window.nerDownloadButton = target;
    trigger("submit", {file_name: action.download});
  }
  if (target.tagName === "SUMMARY") openFolds[target.parentElement.open ? "delete" : "add"](target.textContent);
});

// Gradio patches the old HTML into the new. Make each list show the server's choice, and reopen what was unfolded.
watch("value", () => {
  element.querySelector("form")?.reset();
  for (const summary of element.querySelectorAll("summary")) summary.parentElement.open = openFolds.has(summary.textContent);
});

// A tool first runs when its tab is opened, which gives the element a width.
new ResizeObserver(() => element.offsetWidth && trigger("input")).observe(element);
"""

# The server's reply to a download button is a link to follow, or an error to show directly below that button.
DOWNLOAD_SCRIPT = """
watch("value", () => {
  document.querySelector(".download-error")?.remove();
  element.querySelector("a[download]")?.click();
  const error = element.querySelector(".message")?.cloneNode(true);
  if (!error) return;
  error.classList.add("download-error");
  window.nerDownloadButton.parentElement.after(error);
  error.scrollIntoView({block: "nearest"});
});
"""

_STYLE = """
/* The page. */
.app { max-width: 84rem !important; padding: 0.8rem clamp(0.6rem, 2vw, 1.5rem) !important; }
#title h1 { font-size: min(1.4rem, 4.3vw); margin: 0; }
#title p { margin: 0.2rem 0 0; }
.html-container { padding: 0 !important; }
.unseen { display: none !important; }
.tabitem { padding: 0 !important; }
.tab-wrapper { margin-bottom: 0 !important; }
.tool { padding-top: 0.4rem; }
.tool > .row { gap: 1.5rem; }
.result-column { gap: 0 !important; }
#card a { padding: 0; }
#card table, #card tr { border: 0; }

/* The row of examples. An example has its own settings, so the options are hidden while one is chosen. */
.tool > .form, .examples { background: none !important; border: 0 !important; box-shadow: none !important; padding: 0 !important; }
.examples label { border-radius: 1.5rem !important; font-size: var(--text-sm) !important; padding: 0.25rem 0.7rem !important; }
.examples label:first-child { font-weight: 600; margin-right: 0.6rem; }
.tool:not(:has(.examples label:first-child :checked)) .options { display: none; }
.ner .example { align-items: center; display: flex; font-size: 0.85rem; gap: 0.8rem; justify-content: space-between; }
.ner .example button { flex: none; }

/* The boxes. */
.box { gap: 0.3rem !important; }
.code textarea { font-family: var(--font-mono); font-size: var(--text-sm); }
.box:has(.file-preview) .code textarea { opacity: 0.4; }
.box:has(.file-preview) .code:not(:has(:placeholder-shown))::after { content: "The file below is used. Edit this text to use it instead."; color: var(--body-text-color); display: block; font-size: var(--text-sm); margin-top: 0.3rem; }
.upload button .wrap { flex-direction: row; font-size: var(--text-md); gap: 0.4rem; min-height: 3.6rem; padding-top: 1.6rem; }
.upload button .wrap .icon-wrap { display: none; }
.upload .file-preview { font-size: var(--text-sm); }
.upload .file-preview .filename { display: block; flex: 1; min-width: 0; overflow-wrap: anywhere; }
.upload .file-preview .filename span { display: inline; white-space: normal; }
.upload .file-preview .filename .ext { margin-left: -0.3em; }
.upload .file-preview .download { flex: none; min-width: 0; width: auto; }
.upload .file-preview td { padding: 0.3rem !important; }
.box:not(:has(input[value="LLM_ANSWERS"]:checked)) .control-answer_layout { display: none; }

/* The folded panels stand side by side. An open one takes the whole width, with its controls in columns. */
.panels { flex-flow: row wrap !important; flex-grow: 0 !important; margin-bottom: 0.5rem; }
.panels > * { flex: 1 1 14rem; width: auto !important; }
.panels > :has(.label-wrap.open) { flex-basis: 100%; }
.panels .form { background: none !important; border: 0 !important; box-shadow: none !important; display: grid !important; grid-template-columns: repeat(auto-fill, minmax(13rem, 1fr)); overflow: visible !important; }
.panels .form > * { padding: 0.35rem 0.5rem !important; }
/* An error stays in view below an open panel. Gradio's own `overflow: hidden` would prevent that. */
.gradio-container { overflow: clip !important; }
.result-column:has(.label-wrap.open) .answer:has([role=alert]):not(:has(.picker)) { background: var(--body-background-fill); bottom: 0; position: sticky !important; z-index: 10; }

/* Results. */
.answer h2:has(+ .schemes) { display: none; }
.answer .schemes dd small { display: block; font-size: 0.7rem; line-height: 1.1; }
.ner.ner .spaced { margin-bottom: 0.5rem; }
.ner .waiting { border: 1px dashed var(--line); border-radius: 8px; display: grid; gap: 0.6rem; grid-template-columns: minmax(0, 1fr); padding: min(1.5rem, 4vw); }
.ner .waiting > small { white-space: normal; }
.ner.ner pre { max-height: 16rem; overflow: auto; overflow-wrap: anywhere; user-select: all; white-space: pre-wrap; }
.ner.ner :is(.downloads, .pages) { align-items: center; display: flex; flex-wrap: wrap; font-size: 0.85rem; gap: 0.5rem; margin: 0.8rem 0 0.5rem; }
.ner.ner button, .ner.ner select { background-color: var(--body-background-fill); border: 1px solid var(--line); border-radius: 6px; color: inherit; cursor: pointer; font-size: 0.85rem; font-weight: 400; margin: 0; max-width: 100%; padding: 0.3rem 0.7rem; }
.ner.ner button:hover { border-color: rgb(var(--good)); }
.ner.ner select { display: block; min-width: 9rem; padding-right: 2rem; }
.ner.ner label { display: inline-block; font-size: 0.8rem; margin: 0 0.8rem 0.6rem 0; max-width: 100%; }
.ner.ner .message button, .ner.ner .picker button { display: block; font-weight: 600; margin-top: 0.4rem; }
.ner.ner .picker .scroll { margin-bottom: 0.8rem; }
.ner.ner .picker input { margin-right: 0.4rem; }
.ner.ner form, .ner.ner nav { margin: 0.8rem 0; }
.ner.ner nav { border-bottom: 1px solid var(--line); display: flex; flex-wrap: wrap; }
.ner.ner nav button { border-color: transparent; border-radius: 0; border-width: 0 0 2px; font-size: 0.95rem; }
.ner.ner nav button[aria-pressed=true] { border-color: rgb(var(--good)); font-weight: 600; }
@media (min-width: 62.01rem) {
  .answer .ner td.text:first-child { min-width: 6.5rem !important; }
}

/* Narrow screens show the form above the result, and whatever can be tapped is at least 44 pixels high. */
@media (max-width: 62rem) {
  .tool > .row { display: block !important; }
  .input-column { margin-bottom: 0.5rem; }
  .tool:not(:has(.examples label:first-child :checked)) .input-column { display: none; }
  #title p { font-size: var(--text-sm); }
  .tab-container { background: none !important; }
  .tool .label-wrap { align-items: center; }
  .tab-container button { font-size: min(var(--text-md), 3.3vw) !important; padding-inline: min(1rem, 1.2vw) !important; }
  .tab-container button, .ner.ner :is(button, select, fieldset label), .tool :is(fieldset label, .label-wrap, button.primary) { min-height: 44px; }
  .tool .icon-button, .tool .label-clear-button { justify-content: center; min-height: 44px; min-width: 44px; }
  .upload:has(.file-preview) .file-preview-holder { margin-top: 1.6rem; }
  .examples .wrap { gap: 0.25rem !important; }
  .examples label:first-child { margin-right: 0; }
  .examples label input { opacity: 0; position: absolute; }
  .examples label span { margin: 0 !important; }
  .examples label:has(:checked) { border-color: var(--color-accent) !important; box-shadow: inset 0 0 0 1px var(--color-accent) !important; }
  .ner .example button { max-width: 6.2rem !important; }
}
"""
# An error lists the controls that it names in its attribute data-controls, and each of those controls gets an outline.
_NAMED_CONTROLS = ", ".join(f'.tool:has(.answer [data-controls~="{name}"]) .control-{name}' for name in CONTROLS)
STYLE = (
    _STYLE.replace("LLM_ANSWERS", LLM_ANSWERS)
    + f"{_NAMED_CONTROLS} {{ outline: 2px solid rgb(234 88 12); outline-offset: -2px; }}\n"
)
