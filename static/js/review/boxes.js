// Boxes on a picture, drawn and changed by pointer or keyboard. A box is [left, top, right, bottom], in fractions.

const STEP = 0.01;
const SMALLEST = 0.005;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, least = 0, most = 1) => Math.min(most, Math.max(least, value));

function moved([left, top, right, bottom], dx, dy) {
  const [x, y] = [clamp(dx, -left, 1 - right), clamp(dy, -top, 1 - bottom)];
  return [left + x, top + y, right + x, bottom + y];
}

function resized([left, top, right, bottom], dx, dy) {
  return [left, top, clamp(right + dx, left + SMALLEST), clamp(bottom + dy, top + SMALLEST)];
}

export class BoxEditor {
  #boxes = new Map();

  /** `sheet` is exactly as large as the picture. `focusAfterRemoval` gets the focus when a box is removed. */
  constructor(sheet, focusAfterRemoval) {
    this.sheet = sheet;
    this.focusAfterRemoval = focusAfterRemoval;
    sheet.addEventListener("pointerdown", (event) => this.#press(event));
    sheet.addEventListener("keydown", (event) => this.#key(event));
  }

  get boxes() {
    return [...this.#boxes.values()];
  }

  add(box = [0.05, 0.05, 0.45, 0.12]) {
    const element = Object.assign(document.createElement("div"), { className: "box", tabIndex: 0, role: "application" });
    element.append(Object.assign(document.createElement("span"), { className: "remove", textContent: "×", ariaHidden: "true" }));
    this.sheet.append(element);
    this.#place(element, box);
    return element;
  }

  replaceAll(boxes) {
    for (const element of this.#boxes.keys()) this.#remove(element);
    for (const box of boxes) this.add(box);
  }

  #remove(element) {
    this.#boxes.delete(element);
    element.remove();
  }

  #place(element, box) {
    box = box.map((edge) => clamp(edge));
    this.#boxes.set(element, box);
    const [left, top, right, bottom] = box.map((edge) => 100 * edge);
    Object.assign(element.style, { left: `${left}%`, top: `${top}%`, width: `${right - left}%`, height: `${bottom - top}%` });
    const [l, t, r, b] = [left, top, right, bottom].map(Math.round);
    element.ariaLabel = `Box from ${l} to ${r} percent across, and ${t} to ${b} percent down`;
  }

  #point({ clientX, clientY }) {
    const { x, y, width, height } = this.sheet.getBoundingClientRect();
    return [clamp((clientX - x) / width), clamp((clientY - y) / height)];
  }

  #press(event) {
    if (event.button) return;
    event.preventDefault();
    const held = event.target.closest(".box");
    if (event.target.matches(".remove")) return this.#remove(held);
    const [x0, y0] = this.#point(event);
    const element = held ?? this.add([x0, y0, x0, y0]);
    const before = this.#boxes.get(element);
    element.focus({ preventScroll: true });
    this.sheet.setPointerCapture(event.pointerId);
    this.sheet.onpointermove = (move) => {
      if (!this.#boxes.has(element)) return;
      const [x, y] = this.#point(move);
      const drawn = [Math.min(x0, x), Math.min(y0, y), Math.max(x0, x), Math.max(y0, y)];
      this.#place(element, held ? moved(before, x - x0, y - y0) : drawn);
    };
    this.sheet.onpointerup = this.sheet.onpointercancel = () => {
      this.sheet.onpointermove = this.sheet.onpointerup = this.sheet.onpointercancel = null;
      const [left, top, right, bottom] = this.#boxes.get(element) ?? before;
      if (!held && Math.min(right - left, bottom - top) < SMALLEST) this.#remove(element);
    };
  }

  #key(event) {
    const box = this.#boxes.get(event.target);
    if (box && event.key in ARROWS) {
      const [dx, dy] = ARROWS[event.key].map((direction) => direction * STEP);
      this.#place(event.target, (event.shiftKey ? resized : moved)(box, dx, dy));
    } else if (box && (event.key === "Delete" || event.key === "Backspace")) {
      this.#remove(event.target);
      this.focusAfterRemoval.focus();
    } else return;
    event.preventDefault();
  }
}
