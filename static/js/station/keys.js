// Which key was meant, on any layout, and whether it was pressed afresh.

/** A lower-case character, or a name such as "Enter"; "" for what belongs to the browser. */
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

// A remote desktop may repeat a held key without saying so. It is then told by the missing release.
const down = new Set();
const held = new WeakSet();

addEventListener(
  "keydown",
  (event) => {
    if (event.repeat || down.has(event.code)) held.add(event);
    if (event.code && !event.metaKey) down.add(event.code); // macOS reports no release while Command is down.
  },
  true,
);
addEventListener("keyup", (event) => down.delete(event.code), true);
// A release goes unseen if the window has lost the focus, or a pull-down or a menu has opened meanwhile.
for (const type of ["blur", "pointerdown", "change"]) addEventListener(type, () => down.clear());

export const isHeld = (event) => held.has(event);
