"""The app's own scripts and styles."""

# ruff: noqa: E501

HEAD = """<script>
const nerTools = {};

// Changes that come together would each send a request, whose answers could arrive in any order. So this waits for
// a pause and presses one hidden button, if the tool is in view and the values really differ, or none are given.
function nerRerun(id, values) {
  const tool = nerTools[id] ??= {};
  if (values) tool.now = JSON.stringify(values.map(each => Array.isArray(each) ? each.map(file => file.path).join() : each || ""));
  else tool.sent = null;
  clearTimeout(tool.timer);
  tool.timer = setTimeout(() => {
    const button = document.getElementById(id);
    if (button?.parentElement.offsetParent && tool.now !== tool.sent) { tool.sent = tool.now; button.click(); }
  }, 250);
}

// The visitor's own data is meant, if there is any. On a phone the result is below the form.
function nerPress(id, own, source, data) {
  nerRerun(`rerun-${id}`);
  if (matchMedia("(max-width: 62rem)").matches) document.querySelector(`#${id} .shown`).scrollIntoView();
  return data.some(each => each?.length) ? own : source;
}

// The page reloads by itself after a network cut. An upload is kept as its place on the server.
function nerSave(key, values) {
  if (!nerTools[key]) return;
  const lost = '<div class="ner"><p class="message error">The page was reloaded, and your pasted text was too long to keep. Paste it again, or upload it as a file.</p></div>';
  try {
    sessionStorage.removeItem(key);
    try { sessionStorage[key] = JSON.stringify([...values, ""]); }
    catch { sessionStorage[key] = JSON.stringify([...values.map(each => each?.length > 10000 ? "" : each), lost]); }
  } catch {}
}

function nerRestore(key, values) {
  nerTools[key] = true;
  try { return JSON.parse(sessionStorage[key]); } catch { return [...values, ""]; }
}

// Gradio adds each upload to the earlier ones, and does not say which are new.
for (const name of ["change", "drop"])
  addEventListener(name, event => window.nerJustChosen = (event.dataTransfer ?? event.target).files?.length ?? window.nerJustChosen, true);
</script>"""

# Gradio gives this `element`, `trigger` and `watch`. It patches the old result into the new, so a list keeps its choice.
RESULT = """
const picked = control => control.form ? Object.fromEntries(new FormData(control.form)) : {};
element.addEventListener("change", event => trigger("select", picked(event.target)));
element.addEventListener("click", ({target}) => {
  if (target.dataset.event) trigger(target.dataset.event, {...picked(target), [target.name]: target.value});
  if (target.name === "page") element.scrollIntoView();
});
watch("value", () => { element.querySelector("form")?.reset(); element.querySelector("a[data-at]")?.click(); });
new ResizeObserver(() => element.offsetWidth && trigger("input")).observe(element);
"""

STYLE = """
.app { max-width: 84rem !important; padding: 0.8rem clamp(0.6rem, 2vw, 1.5rem) !important; }
.tab-container button { font-size: min(var(--text-md), 3.2vw) !important; padding-inline: min(1rem, 1.3vw) !important; }
#title h1 { font-size: min(1.4rem, 4.8vw); margin: 0; }
.html-container { padding: 0 !important; }
.rerun { display: none !important; }
.code textarea { font-family: var(--font-mono); font-size: var(--text-sm); }
.upload button .wrap { flex-direction: row; font-size: var(--text-md); gap: 0.4rem; min-height: 3.6rem; padding-top: 1.6rem; }
.upload button .wrap .icon-wrap { display: none; }
.examples label { border-radius: 1rem !important; font-size: var(--text-sm) !important; padding: 0.25rem 0.7rem !important; }
.examples label:first-child { font-weight: 600; margin-right: 0.6rem; }
.tool > .row { gap: 1.5rem; }
.shown { gap: 0 !important; }
.sent:has(.error, .message) { bottom: 0.5rem; position: sticky !important; background: var(--body-background-fill) !important; }
/* An example has its own settings, so controls that it ignores are not shown. */
.tool:not(:has(.examples label:first-child :checked)) .options { display: none; }

.ner .example, .ner .example summary { font-size: 0.85rem; margin-bottom: 0.4rem; opacity: 0.85; }
.ner.ner .dispute dl { grid-template-columns: fit-content(30%) minmax(0, 1fr); }
.ner.ner .dispute dt { overflow-wrap: anywhere; }
.ner.ner mark.disputed { background: rgb(234 179 8 / 0.22); border-bottom: 2px solid rgb(234 179 8); }
.ner.ner .told { margin-bottom: 0.5rem; }
.answer h2:has(+ .schemes) { display: none; }
.answer .schemes dd small { display: block; font-size: 0.7rem; line-height: 1.1; }
.ner .waiting { border: 1px dashed var(--line); border-radius: 8px; display: grid; gap: 0.6rem; padding: 1.5rem; }
.ner.ner pre { max-height: 16rem; overflow: auto; overflow-wrap: anywhere; user-select: all; white-space: pre-wrap; }
.ner.ner :is(.downloads, .pages) { align-items: center; display: flex; flex-wrap: wrap; font-size: 0.85rem; gap: 0.5rem; margin: 0.8rem 0 0.5rem; }
.ner.ner button, .ner.ner select { background-color: var(--body-background-fill); border: 1px solid var(--line); border-radius: 6px; color: inherit; cursor: pointer; font-size: 0.85rem; font-weight: 400; margin: 0; max-width: 100%; padding: 0.3rem 0.7rem; }
.ner.ner button:hover { border-color: rgb(var(--good)); }
.ner.ner select { display: block; min-width: 9rem; padding-right: 2rem; }
.ner.ner label { display: inline-block; font-size: 0.8rem; margin: 0 0.8rem 0.6rem 0; max-width: 100%; }
.ner.ner .message button { display: block; font-weight: 600; margin-top: 0.4rem; }
.ner.ner form, .ner.ner nav { margin: 0.8rem 0; }
.ner.ner nav { border-bottom: 1px solid var(--line); display: flex; flex-wrap: wrap; }
.ner.ner nav button { border-color: transparent; border-radius: 0; border-width: 0 0 2px; font-size: 0.95rem; font-weight: 400; }
.ner.ner nav button[aria-pressed=true] { border-color: rgb(var(--good)); font-weight: 600; }
/* The options scroll by themselves, so that the result stays beside them. */
@media (min-width: 62.01rem) {
  .given { flex-wrap: nowrap !important; max-height: calc(100vh - 11rem); min-height: 0; overflow-y: auto; }
  .answer .ner td.text:first-child { min-width: 6.5rem !important; }
  .given > * { flex: none !important; }
}
@media (max-width: 62rem) {
  .tool > .row { display: block !important; }
  .given { margin-bottom: 1rem; }
  .tool:not(:has(.examples label:first-child :checked)) .given { display: none; }
}
"""
