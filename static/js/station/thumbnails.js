// A browser reuses a picture without asking the server for as long as the page holds on to it.

const MOST = 400;
const kept = new Map();

export function keepThumbnails(neighbours) {
  for (const { thumbnail } of neighbours) {
    const image = kept.get(thumbnail) ?? Object.assign(new Image(), { src: thumbnail });
    kept.delete(thumbnail);
    kept.set(thumbnail, image);
    if (kept.size > MOST) kept.delete(kept.keys().next().value);
  }
}
