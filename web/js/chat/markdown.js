// The Markdown that models write, as DOM nodes. Nothing is parsed as HTML, and no image is loaded.
// A reply is drawn while it streams, so any of it may be unfinished.

import { element } from './dom.js';

/** Deeper lists, quotes and emphasis stay text. */
const MAX_DEPTH = 8;

const FENCE = /^( *)(`{3,}(?!.*`)|~{3,})/;
const HEADING = /^ {0,3}#{1,6} +(.*)/s;
const RULE = /^ {0,3}(?:-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-*+]|(\d{1,9})[.)]) +/;

// Every span is bounded, so that a reply full of unmatched marks still takes linear time.
const INLINE = new RegExp([
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<ticks>`{1,3})(?<code>[^`].{0,999}?)\k<ticks>(?!`)/,
  /!?\[(?<label>[^[\]]{0,500})\]\((?<target>(?:[^\s()]|\([^\s()]{0,200}\)){1,2000})(?: "[^"]{0,200}")?\)/,
  /(?<url>https?:\/\/(?:[^\s<>()]|\([^\s<>()]{0,200}\)){0,2000}(?:[^\s<>().,;:!?'"*_\]]|\([^\s<>()]{0,200}\)))/,
  /(?<stars>\*{1,3})(?<starred>[^\s*](?:.{0,999}?[^\s*])??)\k<stars>(?!\*)/,
  /(?<![\p{L}\p{N}_])(?<bars>_{1,3})(?<barred>[^\s_](?:.{0,999}?[^\s_])??)\k<bars>(?![\p{L}\p{N}_])/u,
].map(({ source }) => source).join('|'), 'gsu');

/** @param {string} text @returns {Node[]} */
export function markdown(text) {
  return blocks(text.split(/\r?\n/), 0);
}

/** Each of the functions for a block takes its lines from the front of `lines`. @param {string[]} lines @param {number} depth */
function blocks(lines, depth) {
  const nodes = [];
  while (lines.length > 0) {
    const [line] = lines;
    if (line.trim() === '') lines.shift();
    else if (FENCE.test(line)) nodes.push(codeBlock(lines));
    else if (HEADING.test(line)) nodes.push(heading(lines));
    else if (RULE.test(line)) nodes.push(rule(lines));
    else if (QUOTE.test(line) && depth < MAX_DEPTH) nodes.push(quote(lines, depth));
    else if (ITEM.test(line) && depth < MAX_DEPTH) nodes.push(list(lines, depth));
    else nodes.push(paragraph(lines));
  }
  return nodes;
}

/** Takes the first line, and those after it that pass a test. @param {string[]} lines @param {(line: string) => boolean} belongs */
function take(lines, belongs) {
  const end = lines.findIndex((line, i) => i > 0 && !belongs(line));
  return lines.splice(0, end < 0 ? lines.length : end);
}

/** @param {string} line */
function indentOf(line) {
  return line.length - line.trimStart().length;
}

/** @param {string} line @param {number} width */
function outdent(line, width) {
  return line.slice(Math.min(indentOf(line), width));
}

/** A fence that is not closed yet runs to the end. @param {string[]} lines */
function codeBlock(lines) {
  const [, indent, fence] = FENCE.exec(lines[0]) ?? [];
  const closing = new RegExp(`^ *${fence}+ *$`);
  const code = take(lines, (line) => !closing.test(line)).slice(1);
  const isClosed = lines.shift() !== undefined;
  if (!isClosed && fence.startsWith(code.at(-1)?.trim() ?? '')) code.pop(); // The closing fence may be on its way.
  const text = code.map((line) => outdent(line, indent.length)).join('\n');
  return element('pre', { dir: 'ltr' }, element('code', {}, text));
}

/** It is no heading element, since it has no place in the page's outline. @param {string[]} lines */
function heading(lines) {
  const [, text] = HEADING.exec(lines.shift() ?? '') ?? [];
  return element('p', { dir: 'auto' }, element('strong', {}, ...inline(text, 0)));
}

/** @param {string[]} lines */
function rule(lines) {
  lines.shift();
  return element('hr');
}

/** @param {string[]} lines @param {number} depth @returns {Node} */
function quote(lines, depth) {
  const quoted = take(lines, (line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ''));
  return element('blockquote', {}, ...blocks(quoted, depth + 1));
}

/** @param {string[]} lines @param {number} depth @returns {Node} */
function list(lines, depth) {
  const [, , start] = ITEM.exec(lines[0]) ?? [];
  const node = start ? element('ol', { start }) : element('ul');
  while (lines.length > 0) {
    const [mark, indent, number] = ITEM.exec(lines[0]) ?? [];
    if (!mark || Boolean(number) !== Boolean(start)) break;
    const [first, ...rest] = take(lines, (line) => line.trim() === '' || indentOf(line) > indent.length + 1);
    const content = [first.slice(mark.length), ...rest.map((line) => outdent(line, mark.length))];
    node.append(element('li', {}, ...blocks(content, depth + 1)));
  }
  return node;
}

/** @param {string[]} lines */
function paragraph(lines) {
  const continues = (/** @type {string} */ line) => line.trim() !== '' && ![FENCE, HEADING, RULE, QUOTE, ITEM].some((mark) => mark.test(line));
  return element('p', { dir: 'auto' }, ...inline(take(lines, continues).join('\n'), 0));
}

/** @param {string} text @param {number} depth @returns {(Node | string)[]} */
function inline(text, depth) {
  if (depth >= MAX_DEPTH) return [text];
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    nodes.push(text.slice(end, match.index), span(match[0], match.groups ?? {}, depth));
    end = match.index + match[0].length;
  }
  return [...nodes, text.slice(end)].filter((node) => node !== '');
}

/** @param {string} source @param {Record<string, string>} groups Those of {@link INLINE}. @param {number} depth */
function span(source, { escaped, code, label, target, url, stars, starred, bars, barred }, depth) {
  if (escaped) return escaped;
  if (code) return element('code', { dir: 'ltr' }, code);
  if (target) return link(target, label || target) ?? source;
  if (url) return link(url, url) ?? source;
  const { length } = stars ?? bars;
  const children = inline(starred ?? barred, depth + 1);
  if (length === 3) return element('strong', {}, element('em', {}, ...children));
  return element(length === 2 ? 'strong' : 'em', {}, ...children);
}

/** Returns null unless the target is an absolute `http` or `https` URL. @param {string} target @param {string} label */
function link(target, label) {
  if (!/^https?:\/\/[^/]/i.test(target)) return null;
  return element('a', { href: target, target: '_blank', rel: 'noopener noreferrer nofollow', part: 'link' }, label);
}
