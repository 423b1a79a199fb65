// The characters that an admin has fixed for a batch. The ledger enforces them; this shows what it will save.
import { AXES, childrenOf, partOf, WIDTHS } from "./scheme.js";

export const NOTHING_FIXED = "****-***-***-***";

export const fixedPath = (fixed, axis) => partOf(fixed, axis).replace(/\*+$/, "");

/** As `Scheme.with_fixed` on the server: deeper characters stay where the new branch has an entry of the same name. */
export function withFixed(code, fixed) {
  const fitted = (axis) => {
    const part = partOf(code, axis);
    let path = fixedPath(fixed, axis);
    if (part.startsWith(path)) return part;
    for (let depth = path.length; depth < part.length; depth++) {
      const name = childrenOf(axis, part.slice(0, depth)).find((entry) => entry.path === part.slice(0, depth + 1))?.name;
      const sameName = childrenOf(axis, path).find((entry) => entry.name === name);
      if (!sameName) break;
      path = sameName.path;
    }
    return path.padEnd(WIDTHS[axis], "0");
  };
  return AXES.map(fitted).join("-");
}

export const fixedMessage = (fixed, axis) => `In this batch, the ${axis} is fixed to ${partOf(fixed, axis)}.`;

/** Why a code cannot be saved, or "". An axis may stay as it is in the image's own code. */
export function contradiction(code, fixed, ownCode) {
  const differs = (axis) => !partOf(code, axis).startsWith(fixedPath(fixed, axis));
  const axis = AXES.find((each) => differs(each) && partOf(code, each) !== (ownCode && partOf(ownCode, each)));
  return axis ? fixedMessage(fixed, axis) : "";
}
