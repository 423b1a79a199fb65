// The code tree, for the menus and for checking a code as it is typed. A code's words come from the server.
import { request } from "./server.js";

export const WIDTHS = { technique: 4, direction: 3, anatomy: 3, biosystem: 3 };
export const AXES = Object.keys(WIDTHS);
export const AXIS_KEYS = Object.fromEntries(AXES.map((axis) => [axis[0], axis]));
export const UNSPECIFIED = "0000-000-000-000";

const children = new Map();
const descriptions = new Map();

export async function loadScheme() {
  for (const entry of (await request("GET", "scheme/")).entries) {
    if (entry.path.endsWith("0")) continue;
    const parent = `${entry.axis} ${entry.path.slice(0, -1)}`;
    children.set(parent, [...(children.get(parent) ?? []), entry]);
  }
}

/** Without "unspecified", which is allowed everywhere. */
export const childrenOf = (axis, path) => children.get(`${axis} ${path}`) ?? [];

export const isAllowed = (axis, path, character) =>
  character === "0" || childrenOf(axis, path).some((entry) => entry.path === path + character);

export const partOf = (code, axis) => code.split("-")[AXES.indexOf(axis)];

/** The name of the last entry that a code or a pattern gives on an axis. */
export function nameIn(code, axis) {
  const [path] = partOf(code, axis).split(/[0*]/);
  return childrenOf(axis, path.slice(0, -1)).find((entry) => entry.path === path)?.name ?? partOf(code, axis);
}

export const withPart = (code, axis, path) =>
  AXES.map((each) => (each === axis ? path.padEnd(WIDTHS[axis], "0") : partOf(code, each))).join("-");

/** Parse typed text. Returns the valid start of the code, and a `problem` unless the text is a whole valid code. */
export function parseTyped(text) {
  const groups = text.normalize("NFKC").toLowerCase().split(/[\s\-_./\u2010-\u2015\u2212]+/).filter(Boolean);
  let code = UNSPECIFIED;
  for (const axis of AXES) {
    const group = groups.shift() ?? "";
    const width = WIDTHS[axis];
    if (group.length > width) groups.unshift(group.slice(width));
    for (let depth = 0; depth < width; depth++) {
      const path = group.slice(0, depth);
      if (depth === group.length) return { code, problem: `The ${axis} axis takes ${width} characters.` };
      if (!isAllowed(axis, path, group[depth])) {
        return { code, problem: `The ${axis} axis has no "${group[depth]}"${path && ` after "${path}"`}.` };
      }
      code = withPart(code, axis, path + group[depth]);
    }
  }
  return { code, problem: groups.length ? "A code ends after its fourth axis." : "" };
}

/** A valid code's title, words, guidance and other side. */
export function describe(code) {
  if (!descriptions.has(code)) {
    const pending = request("GET", `scheme/code/?code=${code}`);
    pending.catch(() => descriptions.delete(code));
    descriptions.set(code, pending);
  }
  return descriptions.get(code);
}

/** A title without its parts in brackets, for narrow places. */
export const shortTitle = (title) => title.replace(/ \([^)]*\)/g, "");

/** The technique and biosystem, which a title leaves out: "overview image · musculoskeletal system". */
export function subtitleOf({ words }) {
  const technique = words.technique.split(", ").slice(-2).join(", ");
  return [technique, words.biosystem].filter((text) => text !== "unspecified").join(" · ");
}
