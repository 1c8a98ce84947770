"""What the page of a status adds to the style sheet of the sizing report."""

from __future__ import annotations

from .._report.style import STYLE as SHARED

STYLE = (
    SHARED
    + """
:root { color-scheme: light dark; --panel: #fff; --doubt: #8a5a00; }
@media screen and (prefers-color-scheme: dark) {
  :root { --ink: #e6ebf1; --muted: #9aa7b6; --rule: #2c3642; --page: #10151b; --panel: #19212a; --good: #55d0a0;
    --bad: #ff8f7a; --advice: #7fb0ff; --doubt: #e9b949; }
}
.doubt { color: var(--doubt); }
.busy { color: var(--advice); }
.plain { color: var(--muted); }
.card, .panel { background: var(--panel); }
.card { min-width: 0; overflow-wrap: anywhere; }
header.panel { margin-bottom: 12px; padding: 18px 20px; border-left: 6px solid; }
header p { margin: 0; color: var(--ink); font-size: 16px; }
h2 { margin: 28px 0 8px; }
h2 span { font-size: 14px; font-weight: 400; }
.badge, .badge.bad { margin: 0; font-weight: 600; white-space: nowrap;
  background: color-mix(in srgb, currentColor 12%, transparent); }
ul { margin: 0; padding: 0; list-style: none; }
li { display: grid; grid-template-columns: 6.5em minmax(0, 1fr); gap: 2px 8px; padding: 9px 16px;
  overflow-wrap: anywhere; }
li + li, details li, summary, tbody th { border-top: 1px solid var(--rule); }
li p { margin: 0; }
time { font-size: 12px; white-space: nowrap; }
td time { display: block; }
th, td { padding: 8px 12px; vertical-align: top; }
tr > :first-child { width: 22%; min-width: 14em; padding-left: 16px; }
tr > :nth-child(2) { width: 6.5em; }
tbody th { color: var(--ink); font-size: 14px; overflow-wrap: anywhere; }
td[data-label], thead th { white-space: nowrap; }
td.notes:not(:empty) { width: 40%; color: var(--muted); }
summary { padding: 9px 16px; cursor: pointer; font-weight: 600; }
@media (max-width: 820px) {
  main { padding: 16px 12px 32px; }
  .cards { grid-template-columns: 1fr 1fr; }
  .card { padding: 12px; }
  .card strong { font-size: 20px; }
  li { grid-template-columns: minmax(0, 1fr); padding: 9px 12px; }
  table, tbody { display: block; }
  thead, td:empty { display: none; }
  tbody tr { display: grid; grid-template-columns: minmax(0, 1fr) auto; gap: 2px 8px; padding: 9px 12px; }
  tbody tr + tr, details tbody tr { border-top: 1px solid var(--rule); }
  .panel tbody tr > :nth-child(n) { width: auto; min-width: 0; padding: 0; border: 0; white-space: normal; }
  tbody tr > :nth-child(n + 3) { grid-column: 1 / -1; }
  td[data-label]::before { content: attr(data-label); display: inline-block; width: 7em; color: var(--muted); }
  td time { display: none; }
}
"""
)
