// A cache of thumbnails. The browser reuses a picture without a request while the page holds a reference to it.

const MAX_KEPT = 400;
const kept = new Map();

export function keepThumbnails(neighbours) {
  for (const { thumbnail } of neighbours) {
    const image = kept.get(thumbnail) ?? Object.assign(new Image(), { src: thumbnail });
    kept.delete(thumbnail);
    kept.set(thumbnail, image);
    if (kept.size > MAX_KEPT) kept.delete(kept.keys().next().value);
  }
}
