"""Holds the CSS of the report, the app and notebooks.

The CSS is in a Python module because `evaluate.load` downloads no data files. Selectors that repeat the class, as in
`.ner.ner`, do so to take priority over the styles of Gradio and Jupyter.
"""

# ruff: noqa: E501
_BASE = """
/* Backgrounds are translucent and text inherits its colour, so the same styles suit light and dark themes. */
:root:has(> .ner-page) { color-scheme: light dark; }
.ner-page { font: 15px/1.5 system-ui, sans-serif; margin: 0 auto; max-width: 72rem; padding: 1rem; }
.ner { --line: rgb(128 128 128 / 0.3); --good: 37 130 235; --bad: 234 88 12; font-variant-numeric: tabular-nums; }
.ner h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
.ner.ner h2 { font-size: 1.15rem; font-weight: 600; margin: 1.4rem 0 0.5rem; }
.ner.ner h3 { font-size: 1rem; font-weight: 600; margin: 0; }
.ner.ner p, .ner.ner dl, .ner.ner dt, .ner.ner dd { margin: 0; padding: 0; }
.ner.ner .note { overflow-wrap: anywhere; }
.ner.ner .lead { font-size: 1.2rem; line-height: 1.4; margin: 0.4rem 0 0.7rem; overflow-wrap: anywhere; }
.ner details { margin: 0.5rem 0; }
.ner summary { cursor: pointer; font-size: 0.9rem; }
.ner .note { font-size: 0.85rem; opacity: 0.8; }
.ner small { font-size: 0.78rem; font-weight: 400; white-space: nowrap; }
.ner.ner .message { border-left: 4px solid rgb(var(--good)); background: rgb(var(--good) / 0.1); margin: 0.5rem 0; overflow-wrap: anywhere; padding: 0.5rem 0.8rem; }
.ner.ner .message.error { border-color: rgb(var(--bad)); background: rgb(var(--bad) / 0.12); }

/* The four cards of scores. Cards that stand side by side share the heights of their six rows. */
.ner .schemes { display: grid; gap: 0.7rem; grid-template-columns: repeat(auto-fit, minmax(min(13.5rem, 45%), 1fr)); margin-bottom: 0.6rem; }
.ner .schemes section { border: 1px solid var(--line); border-radius: 8px; display: grid; gap: 0; grid-row: span 6; grid-template-rows: subgrid; padding: 0.7rem 0.9rem; }
.ner .headline { font-size: 1.8rem; font-weight: 650; }
.ner .headline small:last-child:not(:first-child) { display: block; margin: -0.3rem 0 0.3rem; }
.ner .schemes dl { display: grid; font-size: 0.88rem; grid-template-columns: auto 1fr; }
.ner .schemes dt { font-weight: 400; white-space: nowrap; }
.ner .schemes dd { text-align: right; }

/* Bars, and the colour of each outcome. */
.ner .correct { --fill: rgb(var(--good) / 0.8); }
.ner .partial { --fill: rgb(140 205 250); }
.ner .incorrect { --fill: rgb(var(--bad) / 0.9); }
.ner .missed { --fill: rgb(128 128 128 / 0.65); }
.ner .spurious { --fill: rgb(234 179 8 / 0.8); }
.ner .bar { display: flex; height: 0.8rem; margin: 0.4rem 0; position: relative; }
.ner .bar i, .ner .legend dt::before { background: var(--fill); print-color-adjust: exact; }
.ner .legend dt::before { content: ""; display: inline-block; height: 0.65rem; margin-right: 0.4rem; width: 0.65rem; }

/* Tables. */
.ner .scroll { margin-bottom: 0.4rem; overflow-x: auto; }
.ner.ner table { border: 0; border-collapse: collapse; font-size: 0.88rem; margin: 0; width: auto; }
.ner.ner tr { border: 0; }
.ner.ner th, .ner.ner td { border: 0; border-bottom: 1px solid var(--line); padding: 0.3rem 0.5rem; text-align: left; white-space: nowrap; }
.ner.ner thead th { vertical-align: bottom; white-space: normal; }
.ner.ner td.text { max-width: 24rem; min-width: 4rem; overflow-wrap: anywhere; white-space: normal; }
.ner.ner .number { text-align: right; }
.ner td small { display: block; font-size: 0.72rem; }
.ner .drawn { min-width: 6.5rem; width: 14rem; }
.ner.ner thead .drawn { vertical-align: bottom; }
.ner .axis { display: flex; font-size: 0.7rem; opacity: 0.8; }
.ner .axis span { flex: 1; text-align: center; }
.ner .axis span:first-child { text-align: left; }
.ner .axis span:last-child { text-align: right; }
.ner .drawn .bar { background: linear-gradient(var(--line), var(--line)) center / 1px 100% no-repeat, rgb(128 128 128 / 0.16); box-shadow: 1px 0 var(--line); print-color-adjust: exact; }
.ner .bar b { background: linear-gradient(currentColor, currentColor) center / 100% 1px no-repeat; border: solid; border-width: 0 1px; box-sizing: border-box; height: 100%; position: absolute; top: 0; }
.ner.ner .heat :is(.same, .other, th) { box-sizing: border-box; min-width: 3rem; text-align: center; }
.ner.ner .heat:has(th:nth-child(10)) :is(.same, .other, th) { min-width: 1.4rem; padding-inline: 0.2rem; }
.ner.ner .heat:has(th:nth-child(10)) th { line-height: 1; text-align: right; vertical-align: middle; writing-mode: vertical-rl; }
.ner.ner .heat th { overflow-wrap: anywhere; }
.ner .heat .same { background: rgb(var(--good) / calc(var(--heat) * 0.55)); font-weight: 700; }
.ner .heat .other { background: rgb(var(--bad) / calc(var(--heat) * 0.55)); }

/* Passages of text, with their entities highlighted. */
.ner article { border-top: 1px solid var(--line); padding: 0.6rem 0; }
.ner.ner article h3 { font-size: 0.8rem; opacity: 0.8; overflow-wrap: anywhere; }
.ner article dl { align-items: baseline; column-gap: 0.8rem; display: grid; grid-template-columns: fit-content(30%) minmax(0, 1fr); }
.ner article dt { font-size: 0.8rem; font-weight: 400; min-width: 4.5rem; opacity: 0.8; overflow-wrap: anywhere; }
.ner article p { line-height: 2; overflow-wrap: anywhere; text-align: start; white-space: pre-line; }
.ner mark { background: rgb(var(--bad) / 0.18); border-bottom: 2px dashed rgb(var(--bad)); border-radius: 3px; color: inherit; padding: 0.1rem 0.25rem; unicode-bidi: isolate; }
.ner mark:has(mark) { padding-block: 0.3rem; }
.ner mark.correct { background: rgb(var(--good) / 0.14); border-bottom: 2px solid rgb(var(--good)); }
.ner mark.disputed { background: rgb(234 179 8 / 0.22); border-bottom: 2px solid rgb(234 179 8); }
.ner mark.plain { background: rgb(128 128 128 / 0.18); border-bottom: 2px solid rgb(128 128 128); }
.ner mark.made-up { background: none; border: 2px dotted rgb(var(--bad)); font-style: italic; }
.ner mark small { font-size: 0.7rem; font-weight: 600; margin-inline: 0.35rem 0; unicode-bidi: plaintext; white-space: normal; }
@media (max-width: 32rem) {
  .ner article dl { grid-template-columns: minmax(0, 1fr); }
  .ner.ner .lead { font-size: 1.05rem; }
  .ner .schemes section { padding: 0.6rem; }
  .ner .schemes dd small { display: block; font-size: 0.7rem; }
  .ner summary { padding-block: 0.7rem; }
}

.ner .plots { display: grid; gap: 0.7rem; grid-template-columns: repeat(auto-fit, minmax(min(20rem, 100%), 1fr)); }
.ner.ner .plots img { border-radius: 6px; margin: 0; max-width: 28rem; width: 100%; }
/* Plots are drawn on white. For the dark theme, their lightness is inverted and their hues are kept. */
.dark .ner .plots img { filter: invert(1) hue-rotate(180deg); mix-blend-mode: screen; }
"""
# Scrolling sideways could hide an interval, or cut 135 to 13. So on a screen that is too narrow for a table, each row
# wraps. Every row wraps on the same grid, so that a figure stays above the same figure of the next row.
_WRAPPED = """
@media (max-width: WIDTH) {
  .ner.ner table.SIZE, .ner.ner .SIZE tbody { display: block; }
  .ner.ner .SIZE thead, .ner.ner .heat.SIZE td:empty { display: none; }
  .ner.ner .SIZE tbody tr { align-items: start; border-bottom: 1px solid var(--line); display: grid; gap: 0.25rem 0.2rem; grid-template-columns: repeat(auto-fill, minmax(6.6rem, 1fr)); padding: 0.5rem 0; }
  .ner.ner .SIZE tbody td { border: 0; max-width: 100%; min-width: 0; padding: 0 0.3rem; }
  .ner.ner .SIZE td::before { content: attr(data-label); display: block; font-size: 0.75rem; font-weight: 400; opacity: 0.8; overflow-wrap: anywhere; white-space: normal; }
  .ner.ner .SIZE tbody td.text { grid-column: 1 / -1; max-width: none; }
  .ner.ner .SIZE td.text::before { display: inline; margin-right: 0.5rem; }
  .ner.ner .SIZE td:nth-child(1 of .text) { font-weight: 600; order: -1; }
  .ner.ner .SIZE tbody td.drawn { align-items: center; display: flex; gap: 0.4rem; grid-column: 1 / -1; order: 1; width: auto; }
  .ner.ner .SIZE td.drawn .bar { flex: 1; }
  .ner.ner .SIZE td.drawn::before { content: "0%"; }
  .ner.ner .SIZE td.drawn::after { content: attr(data-end); font-size: 0.75rem; opacity: 0.8; }
}
"""
# A table with more than 10 columns wraps on screens narrower than 78rem, and so on.
WRAPS_BELOW = {10: "78rem", 7: "66rem", 3: "46rem"}
STYLESHEET = _BASE + "".join(
    _WRAPPED.replace("SIZE", f"over-{columns}").replace("WIDTH", width) for columns, width in WRAPS_BELOW.items()
)
