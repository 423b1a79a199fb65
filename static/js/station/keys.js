// Reads key events: the character on any keyboard layout, and whether the key is being held down.

/** A lower-case character, or a name such as "Enter"; "" for a shortcut that belongs to the browser. */
export function characterOf(event) {
  const { key = "", code = "" } = event;
  // Windows reports AltGr as Ctrl and Alt. It types punctuation such as / and ?, and letters that are no commands.
  if (event.getModifierState("AltGraph") || (event.ctrlKey && event.altKey)) return /^[/?+=-]$/.test(key) ? key : "";
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return "";
  if (/^[0-9]$/.test(key)) return key;
  // AZERTY and Czech have their digits on Shift, but the row is meant without it too. With Shift, German has / on 7.
  if (/^Digit[0-9]$/.test(code) && !event.shiftKey) return code.at(-1);
  return letterOf(event) || key;
}

/** The letter on the key; in a script other than Latin, the letter that a US keyboard has in its place. */
export function letterOf({ key = "", code = "" }) {
  if (/^[a-z]$/i.test(key)) return key.toLowerCase();
  const otherScript = /^[\p{L}\p{M}]+$/u.test(key) && !/\p{Script=Latin}/u.test(key);
  // Greek and Hebrew have punctuation where the US has Q; Turkish has a dotless i.
  const displaced = (code === "KeyQ" && /^[;/]$/.test(key)) || key === "ı";
  return (otherScript || displaced) && /^Key[A-Z]$/.test(code) ? code.at(-1).toLowerCase() : "";
}

// A remote desktop may repeat a held key without setting `repeat`. A missing keyup event then reveals it.
const LONGEST_REPEAT_DELAY_MS = 1100;
const down = new Map();
const held = new WeakSet();

addEventListener(
  "keydown",
  (event) => {
    if (event.repeat || event.timeStamp - down.get(event.code) < LONGEST_REPEAT_DELAY_MS) held.add(event);
    // macOS reports no release while Command is down, and a script may report none at all.
    if (event.code && event.isTrusted && !event.metaKey) down.set(event.code, event.timeStamp);
  },
  true,
);
addEventListener("keyup", (event) => down.delete(event.code), true);
addEventListener("blur", () => down.clear());

export const isHeld = (event) => held.has(event);
