"""The styles of the report, the app and notebooks. They are code, since the Hub serves a metric no data files."""

# ruff: noqa: E501
STYLESHEET = """
/* Tints are translucent and text inherits its colour, so one sheet serves light and dark themes. */
:root:has(> .ner-page) { color-scheme: light dark; }
.ner-page { font: 15px/1.5 system-ui, sans-serif; margin: 0 auto; max-width: 72rem; padding: 1rem; }
.ner { --line: rgb(128 128 128 / 0.3); --good: 37 130 235; --bad: 234 88 12; font-variant-numeric: tabular-nums; }
.ner h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
.ner.ner h2 { font-size: 1.15rem; font-weight: 600; margin: 1.4rem 0 0.5rem; }
.ner.ner h3 { font-size: 1rem; font-weight: 600; margin: 0; }
.ner.ner p, .ner.ner dl, .ner.ner dt, .ner.ner dd { margin: 0; padding: 0; }
.ner.ner li, .ner.ner .note { overflow-wrap: anywhere; }
.ner.ner ul { list-style: disc; margin: 0.8rem 0; padding-left: 1.2rem; }
.ner .note { font-size: 0.85rem; opacity: 0.8; }
.ner small { font-size: 0.78rem; font-weight: 400; white-space: nowrap; }
.ner.ner .message { border-left: 4px solid rgb(var(--good)); background: rgb(var(--good) / 0.1); margin: 0.5rem 0; overflow-wrap: anywhere; padding: 0.5rem 0.8rem; }
.ner.ner .message.error { border-color: rgb(var(--bad)); background: rgb(var(--bad) / 0.12); }

.ner .schemes { display: grid; gap: 0.7rem; grid-template-columns: repeat(auto-fit, minmax(min(13.5rem, 45%), 1fr)); margin-bottom: 0.6rem; }
.ner .schemes section { border: 1px solid var(--line); border-radius: 8px; padding: 0.7rem 0.9rem; }
.ner .headline { font-size: 1.8rem; font-weight: 650; }
.ner .headline small:last-child:not(:first-child) { display: block; margin: -0.3rem 0 0.3rem; }
.ner .schemes dl { display: grid; font-size: 0.88rem; grid-template-columns: auto 1fr; }
.ner .schemes dt { font-weight: 400; white-space: nowrap; }
.ner .schemes dd { text-align: right; }

.ner .scroll { overflow-x: auto; }
.ner.ner table { border: 0; border-collapse: collapse; font-size: 0.88rem; margin: 0; width: auto; }
.ner.ner tr { border: 0; }
.ner.ner th, .ner.ner td { border: 0; border-bottom: 1px solid var(--line); padding: 0.3rem 0.6rem; text-align: left; white-space: nowrap; }
.ner.ner thead th { vertical-align: bottom; white-space: normal; }
.ner.ner td.text, .ner.ner tbody th { max-width: 24rem; overflow-wrap: break-word; white-space: normal; }
.ner.ner .number { text-align: right; }
.ner td small { display: block; font-size: 0.72rem; }
.ner .bar { background: rgb(128 128 128 / 0.18); height: 0.8rem; position: relative; width: 7rem; }
.ner .bar i { background: rgb(var(--good) / 0.7); display: block; height: 100%; }
.ner .bar b { background: linear-gradient(currentColor, currentColor) center / 100% 1px no-repeat; border: solid; border-width: 0 1px; box-sizing: border-box; height: 100%; position: absolute; top: 0; }
.ner.ner .heat td, .ner.ner .heat thead th { min-width: 3rem; text-align: center; }
.ner .heat .same { background: rgb(var(--good) / calc(var(--heat) * 0.55)); font-weight: 700; }
.ner .heat .other { background: rgb(var(--bad) / calc(var(--heat) * 0.55)); }

.ner article { border-top: 1px solid var(--line); padding: 0.6rem 0; }
.ner.ner article h3 { font-size: 0.8rem; opacity: 0.8; overflow-wrap: anywhere; }
.ner article dl { align-items: baseline; column-gap: 0.8rem; display: grid; grid-template-columns: 5rem minmax(0, 1fr); }
.ner article dt { font-size: 0.8rem; font-weight: 400; opacity: 0.8; }
.ner article p { line-height: 2; overflow-wrap: anywhere; text-align: start; white-space: pre-line; }
.ner mark { background: rgb(var(--bad) / 0.18); border-bottom: 2px dashed rgb(var(--bad)); border-radius: 3px; color: inherit; padding: 0.1rem 0.25rem; unicode-bidi: isolate; }
.ner mark:has(mark) { padding-block: 0.3rem; }
.ner mark.correct { background: rgb(var(--good) / 0.14); border-bottom: 2px solid rgb(var(--good)); }
.ner mark small { font-size: 0.7rem; font-weight: 600; margin-inline: 0.35rem 0; unicode-bidi: plaintext; white-space: normal; }
@media (max-width: 32rem) {
  .ner article dl { grid-template-columns: minmax(0, 1fr); }
  .ner .schemes section { padding: 0.6rem; }
  .ner .schemes dd small { display: block; font-size: 0.65rem; }
  .ner.ner th, .ner.ner td { padding-inline: 0.4rem; }
  .ner.ner td.text, .ner.ner tbody th { max-width: 28vw; }
}

.ner .downloads { display: flex; flex-wrap: wrap; gap: 0.5rem; }
.ner.ner .downloads a { border: 1px solid var(--line); border-radius: 6px; color: inherit; font-weight: 600; padding: 0.4rem 0.9rem; text-decoration: none; }
.ner .plots { display: grid; gap: 0.7rem; grid-template-columns: repeat(auto-fit, minmax(min(20rem, 100%), 1fr)); }
.ner.ner .plots img { border-radius: 6px; margin: 0; width: 100%; }
/* Plots are drawn on white. Inverting lightness keeps their hues, and the blend lets the page show through. */
.dark .ner .plots img { filter: invert(1) hue-rotate(180deg); mix-blend-mode: screen; }
@media (prefers-color-scheme: dark) { .ner-page .plots img { filter: invert(1) hue-rotate(180deg); mix-blend-mode: screen; } }
"""
