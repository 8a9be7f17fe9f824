// Colours and lays out statements and values. Neither changes a character that matters.

import { h, stored } from "./dom.js";

const MAX_COLOURED = 50_000;
const KEYWORDS = new Set(
  `add all allow alter and apply as asc batch begin between by case clustering commit contains create cross
  database default delete desc describe distinct drop else end exists explain filtering from full grant group having if in index inner
  insert into is join key keyspace left like limit materialized not null offset on or order over partition primary replace revoke right
  rollback select set show table then truncate ttl union unique update use using values view when where with`.split(/\s+/),
);

const QUOTED = String.raw`"(?:[^"\\]|\\[^])*"?|'(?:[^'\\]|\\[^])*'?`;
const DOUBLED = "'[^']*'?|\"[^\"]*\"?";
const BLOCK = String.raw`/\*[^]*?(?:\*/|$(?![^]))`;

/**
 * @param {string} comment
 * @param {string} string
 */
const tokens = (comment, string) =>
  new RegExp(
    String.raw`(?<comment>${comment})|(?<string>${string})|(?<number>\d[\w.]*)|(?<word>[\p{L}_$][\p{L}\d_$]*)|` + "`[^`]*`?",
    "gmu",
  );

/** @type {Record<string, RegExp>} */
const TOKENS = {
  sql: tokens(`(?:-- |#).*|${BLOCK}`, QUOTED),
  cql: tokens(`(?:--|//).*|${BLOCK}`, DOUBLED),
  mongo: tokens(`//.*|${BLOCK}`, QUOTED),
  redis: tokens("^#.*", QUOTED),
};

/**
 * @param {string} language
 * @param {RegExpExecArray} match
 */
function classOf(language, { groups = {}, index, input, 0: token }) {
  if (!groups.word) return ["comment", "string", "number"].find((kind) => groups[kind]);
  const after = input[index + token.length];
  if (language === "redis") return index === 0 || input[index - 1] === "\n" ? "keyword" : undefined;
  if (language === "mongo")
    return /^(\$.*|true|false|null|new)$/.test(token) ? "keyword" : after === "(" ? "call" : undefined;
  return KEYWORDS.has(token.toLowerCase()) && input[index - 1] !== "." ? "keyword" : after === "(" ? "call" : undefined;
}

/**
 * @param {string} language
 * @param {string} text
 * @param {(part: string) => Child} show
 * @returns {Child}
 */
export function highlight(language, text, show = stored) {
  if (text.length > MAX_COLOURED || !TOKENS[language]) return show(text);
  /** @type {Child[]} */
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(TOKENS[language])) {
    const kind = classOf(language, match);
    if (!kind) continue;
    parts.push(show(text.slice(done, match.index)), h("span", { class: `token-${kind}` }, show(match[0])));
    done = match.index + match[0].length;
  }
  return [parts, show(text.slice(done))];
}

const PIECES = new RegExp(String.raw`${QUOTED}|\w*\((?:${QUOTED}|[^()"'])*\)|[[\]{}]|, ?|[^[\]{},"'\s(]+|[^]`, "g");
const LINE = 60;

/**
 * Breaks a value such as a document over lines, but for the parts that fit on one.
 * @param {string} text
 */
export function indent(text) {
  const pieces = text.length > MAX_COLOURED ? [text] : (text.match(PIECES) ?? []);
  /** @type {Set<number>} the brackets whose contents are too long for a line */
  const long = new Set();
  const open = [];
  let at = 0;
  for (const [i, piece] of pieces.entries()) {
    if (piece === "{" || piece === "[") open.push({ i, at });
    const start = piece === "}" || piece === "]" ? open.pop() : undefined;
    if (start && at - start.at > LINE) long.add(start.i).add(i);
    at += piece.length;
  }
  /** @type {boolean[]} */
  const broken = [];
  const newLine = () => "\n" + "  ".repeat(Math.min(broken.length, 20));
  return pieces
    .map((piece, i) => {
      if (piece === "{" || piece === "[") return broken.push(long.has(i)) && long.has(i) ? piece + newLine() : piece;
      if (piece === "}" || piece === "]") return broken.pop() ? newLine() + piece : piece;
      return piece[0] === "," && broken.at(-1) ? "," + newLine() : piece;
    })
    .join("");
}
