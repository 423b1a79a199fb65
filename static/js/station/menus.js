// The pull-down menus, one for each level of each axis. A menu lists the children of the entry chosen before it.
import { fixedMessage, fixedPath } from "./fixed_part.js";
import { characterOf } from "./keys.js";
import { $, focusStage, warn } from "./page.js";
import { AXES, AXIS_KEYS, childrenOf, isAllowed, partOf, WIDTHS } from "./scheme.js";

const menusOf = (axis) => [...$(`[data-axis=${axis}]`).querySelectorAll("select")];

export class Menus {
  /** The level that the next typed character is for. After a leaf it still advances, over the padding zeros. */
  #depth = 0;

  constructor(draft) {
    this.draft = draft;
    draft.addEventListener("change", () => this.render());
    for (const axis of AXES) {
      menusOf(axis).forEach((menu, depth) => {
        menu.addEventListener("focus", () => (this.#depth = depth));
        menu.addEventListener("change", () => {
          this.#depth = depth;
          draft.setAxis(axis, this.#path(axis, depth) + menu.value);
        });
        menu.addEventListener("keydown", (event) => this.#onKey(event, axis, depth));
      });
    }
  }

  focus(axis) {
    menusOf(axis)[0].focus();
    this.#depth = 0;
  }

  render() {
    for (const axis of AXES) {
      const part = partOf(this.draft.code, axis);
      menusOf(axis).forEach((menu, depth) => {
        const path = part.slice(0, depth);
        const entries = childrenOf(axis, path);
        if (menu.dataset.parent !== path || menu.length !== entries.length + 1) {
          const options = entries.map(({ path, name, local }) => new Option(`${path.at(-1)} ${name}${local ? " (own code)" : ""}`, path.at(-1)));
          menu.replaceChildren(new Option("0 unspecified", "0"), ...options);
          menu.dataset.parent = path;
        }
        const settled = fixedPath(this.draft.fixed, axis)[depth];
        for (const option of menu.options) option.disabled = Boolean(settled) && option.value !== settled;
        menu.value = part[depth];
        menu.disabled = !entries.length;
        menu.title = menu.selectedOptions[0]?.text ?? "";
        menu.classList.toggle("unspecified", part[depth] === "0");
      });
    }
  }

  #path(axis, depth) {
    return partOf(this.draft.code, axis).slice(0, depth);
  }

  #onKey(event, axis, depth) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const character = characterOf(event);
    if (step && !event.altKey) {
      event.preventDefault();
      menusOf(axis)[depth + step]?.focus();
    } else if (/^[0-9a-z]$/.test(character)) {
      event.preventDefault();
      if (!event.repeat) this.#type(axis, character);
    }
  }

  /**
   * The focus stays in the menus until the axis is complete, so that a padding 0 is not taken for a neighbour's digit.
   * An axis's letter goes to that axis, unless it is an entry here.
   */
  #type(axis, character) {
    const path = this.#path(axis, this.#depth);
    const { fixed } = this.draft;
    const isEntry = isAllowed(axis, path, character);
    if (!isEntry || character !== (fixedPath(fixed, axis)[this.#depth] ?? character)) {
      if (character in AXIS_KEYS) return this.focus(AXIS_KEYS[character]);
      return warn(isEntry ? fixedMessage(fixed, axis) : `The ${axis} axis has no "${character}"${path && ` after "${path}"`}.`);
    }
    this.draft.setAxis(axis, path + character);
    if (++this.#depth === WIDTHS[axis]) focusStage();
    else menusOf(axis)[this.#depth].focus();
  }
}
