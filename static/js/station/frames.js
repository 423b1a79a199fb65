// A frame at full size and depth, and its grey levels under any window.
import { download } from "./server.js";

const VALUES = 65536;
const OVERLAY_COLOUR = 0xff00d7ff; // Yellow, so that it is not taken for a part of the picture.
const CT_WINDOWS = [["Soft tissue", 40, 400], ["Lung", -600, 1500], ["Bone", 400, 1800], ["Brain", 40, 80]];

export async function loadFrame(imageId, index) {
  return new Frame(await (await download(`/api/v1/images/${imageId}/frames/${index}/`)).arrayBuffer());
}

class Frame {
  constructor(bytes) {
    const length = new DataView(bytes).getUint32(0, true);
    Object.assign(this, JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, length))));
    this.pixels = new Uint16Array(bytes, 4 + length, this.rows * this.columns);
    const [masks, size] = [4 + length + this.pixels.byteLength, Math.ceil(this.pixels.length / 8)];
    this.hiddenBits = this.hidden ? new Uint8Array(bytes, masks, size) : null;
    this.overlayBits = this.overlay ? new Uint8Array(bytes, masks + (this.hidden ? size : 0), size) : null;
  }

  #isHidden(at) {
    return this.hiddenBits[at >> 3] & (128 >> (at & 7));
  }

  /** Windows to step through, as `{name, centre, width}`, in the modality's units. The first is the default. */
  presets(modality) {
    const counts = new Uint32Array(VALUES);
    let total = 0;
    for (let at = 0; at < this.pixels.length; at++) {
      if (this.hiddenBits && this.#isHidden(at)) continue;
      counts[this.pixels[at]]++;
      total++;
    }
    const quantile = (share) => {
      let [value, seen] = [0, counts[0]];
      while (value < VALUES - 1 && seen < Math.max(1, share * total)) seen += counts[++value];
      return value * this.slope + this.intercept;
    };
    const between = (name, ...shares) => {
      const flipped = this.inverted !== this.slope < 0;
      const [low, high] = shares.map((share) => quantile(flipped ? 1 - share : share));
      return [name, (low + high) / 2, Math.abs(high - low) || 1];
    };
    const usual = modality === "CT" ? CT_WINDOWS : [between("More contrast", 0.05, 0.98), between("Dense parts", 0.5, 0.999), between("Faint parts", 0.001, 0.6)];
    const inFile = this.windows.slice(1).map((window, n) => [`Window ${n + 2} of the file`, ...window]);
    const all = [["Default", this.centre, this.width], ...inFile, ...usual, between("Full range", 0, 1)];
    return all.map(([name, centre, width]) => ({ name, centre, width }));
  }

  /** Fill `canvas` with one grey level for each pixel. Without a window, the result looks like the preview. */
  shade(canvas, window, inverted, withOverlay) {
    const { centre, width } = window ?? this;
    const curve = window?.name && window.name !== "Default" ? null : this.curve;
    const colours = new Uint32Array(VALUES);
    for (let value = 0; value < VALUES; value++) {
      const share = (value * this.slope + this.intercept - centre) / width + 0.5;
      let grey = Math.round(255 * Math.min(1, Math.max(0, share)));
      if (curve) grey = curve[grey];
      if (inverted !== this.inverted) grey = 255 - grey;
      colours[value] = 0xff000000 | (grey * 0x010101);
    }
    const picture = new ImageData(this.columns, this.rows);
    const shaded = new Uint32Array(picture.data.buffer);
    const { pixels, hiddenBits } = this;
    for (let at = 0; at < pixels.length; at++) shaded[at] = colours[pixels[at]];
    if (hiddenBits) for (let at = 0; at < pixels.length; at++) if (this.#isHidden(at)) shaded[at] = 0xff000000;
    const overlay = withOverlay && this.overlayBits;
    if (overlay) for (let at = 0; at < pixels.length; at++) if (overlay[at >> 3] & (128 >> (at & 7))) shaded[at] = OVERLAY_COLOUR;
    Object.assign(canvas, { width: this.columns, height: this.rows }).getContext("2d").putImageData(picture, 0, 0);
  }
}
