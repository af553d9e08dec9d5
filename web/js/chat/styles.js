/** Every colour is mixed from the page's own text colour, so that any theme suits. */
export const styles = new CSSStyleSheet();

styles.replaceSync(`
  :host {
    --soft: color-mix(in srgb, currentColor 7%, transparent);
    --tint: color-mix(in srgb, currentColor 13%, transparent);
    --line: color-mix(in srgb, currentColor 22%, transparent);
    --edge: color-mix(in srgb, currentColor 55%, transparent);
    display: block;
    box-sizing: border-box;
    height: 32rem;
    max-width: 100%;
    border: 1px solid var(--line);
    border-radius: .75em;
    line-height: 1.5;
    text-align: start;
  }
  :host([hidden]), [hidden] { display: none !important; }
  * { box-sizing: border-box; margin: 0; }
  :focus-visible { outline: 2px solid currentColor; outline-offset: 2px; }
  .frame { position: relative; display: flex; flex-direction: column; height: 100%; overflow-wrap: anywhere; }
  .unseen { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%); user-select: none; }

  button, textarea { min-height: 44px; border: 1px solid var(--edge); border-radius: .5em; background: none; color: inherit; font: inherit; }
  button { flex: none; max-width: 100%; padding: 0 1em; font-weight: 600; cursor: pointer; }
  button:hover { background: var(--soft); }
  button:disabled { opacity: .5; cursor: default; }
  button:is([part~=send], [part~=approve]) {
    border-color: var(--runctl-accent, var(--edge));
    outline-color: var(--runctl-accent, currentColor);
    background: var(--runctl-accent, var(--tint));
    color: var(--runctl-on-accent, inherit);
  }
  button:is([part~=withdraw], [part~=earlier], [part~=stop], [part~=new-chat]) {
    padding: 0 .625em;
    border-color: transparent;
    font-size: .875em;
  }

  [part=log] {
    position: relative;
    flex: 1;
    min-height: 0;
    padding: .25em 1em .5em;
    overflow-y: auto;
    overflow-anchor: none;
    border-radius: .75em;
    outline-offset: -2px;
  }
  [part~=earlier] { display: block; margin: auto; }
  [part=empty] { display: grid; height: 100%; place-content: center; font-size: 1.125em; text-align: center; }

  [part=turn], [part=queued] { display: flex; flex-direction: column; margin-top: 1em; }
  [part=message], [part=queued-text] {
    align-self: end;
    max-width: 88%;
    padding: .5em .875em;
    border: 1px solid transparent;
    border-radius: 1em;
    white-space: pre-wrap;
  }
  [part=message] { background: var(--runctl-accent, var(--tint)); color: var(--runctl-on-accent, inherit); }
  [part=queued-text] { border: 1px dashed var(--edge); }
  .outcome { display: flex; flex-wrap: wrap; gap: 0 .75em; align-items: center; }
  .outcome > :is(p, span) { font-size: .875em; }
  [part=queued] .outcome { justify-content: end; min-height: 44px; gap: .25em; }
  [part=queued] + [part=queued] { margin-top: 0; }
  [part=note]:not(:empty) { margin-top: .625em; padding-inline-start: .625em; border-inline-start: 3px solid var(--edge); }
  [part~=retry] { margin-top: .625em; font-size: .875em; }

  [part=reply]:not(:empty), .tools:not(:empty), [part=approval] { margin-top: .625em; }
  [part=reply] > * + *, blockquote > * + * { margin-top: .625em; }
  [part=reply] p { white-space: pre-wrap; }
  ul, ol { padding-inline-start: 1.5em; }
  li > pre { margin-block: .375em; }
  blockquote { padding-inline-start: .75em; border-inline-start: 3px solid var(--line); }
  hr { border: 0; border-top: 1px solid var(--line); color: inherit; }
  a { color: inherit; }
  code, pre { font-family: ui-monospace, monospace; }
  code { font-size: .875em; }
  p code { display: inline-block; padding-inline: .3em; border-radius: .25em; background: var(--soft); }
  pre { padding: .625em .75em; border-radius: .5em; background: var(--soft); white-space: pre-wrap; tab-size: 4; }

  [part=tool] { font-size: .875em; }
  summary { width: fit-content; padding-block: .25em; cursor: pointer; }
  [part=tool] dl { padding: .5em .75em; border-radius: .5em; background: var(--soft); }
  dl { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: .125em .75em; }
  dl:empty { display: none; }
  dt { font-weight: 600; }
  dd { white-space: pre-wrap; }
  [part=approval] { display: grid; gap: .5em; max-width: 30em; padding: .75em; border: 1px solid var(--line); border-radius: .75em; background: var(--soft); }
  [part=approval] > p { font-weight: 600; }
  [part=approval] > :is(dl, div:not(.buttons)) { font-size: .875em; }
  .buttons { display: flex; flex-wrap: wrap; gap: .5em; }

  [part=notice]:not(:empty) { margin: .25em .75em; padding: .5em .75em; border-radius: .5em; background: var(--tint); }
  .bar { display: flex; flex-wrap: wrap; justify-content: end; align-items: center; min-height: 44px; margin-bottom: .25em; padding-inline: 1em .5em; }
  .bar > :first-child { flex: auto; padding-block: .25em; font-size: .875em; line-height: 1.25; }
  button[part~=send] { padding-block: 9px; }
  [part=composer] { display: flex; gap: .5em; align-items: end; padding: 0 .75em .75em; }
  /* Under 16px, a phone zooms in on the box. */
  textarea { flex: 1; min-width: 0; max-height: 8em; padding: 9px .75em; font-size: max(1em, 16px); resize: none; field-sizing: content; }
  textarea:focus-visible { outline-color: var(--runctl-accent, currentColor); outline-offset: -1px; }
  textarea:not(:placeholder-shown) { unicode-bidi: plaintext; }
  ::placeholder { color: inherit; opacity: .75; }

  /* A sentence that has not been translated keeps its punctuation at its end in a right-to-left page. */
  [part=empty], [part=note], [part=approval] > p, [part=notice], .bar p { unicode-bidi: plaintext; }
  :is([part=note], [part=approval] > p, [part=notice], .bar p):dir(rtl) { text-align: right; }
`);
