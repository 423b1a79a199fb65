// Sends dropped files and folders as one batch, split over several requests because a request's size is limited.
import { api } from "./api.js";

const FILES_A_REQUEST = 40;
const BYTES_A_REQUEST = 64 * 2 ** 20;
const CODE_FILE = /\.(csv|tsv|txt|xlsx)$/i;

const form = document.querySelector("#upload");
const zone = form.querySelector(".drop");
const bar = form.querySelector("progress");
const status = form.querySelector("[role=status]");
let sending = false;

async function* filesUnder(entry) {
  if (entry.isFile) {
    yield { file: await new Promise((...settle) => entry.file(...settle)), path: entry.fullPath.slice(1) };
    return;
  }
  const reader = entry.createReader();
  // A reader hands out a folder's entries a hundred at a time.
  for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    for (const inner of some) yield* filesUnder(inner);
  }
}

function* inRequests(found) {
  let group = [];
  let bytes = 0;
  for (const item of found) {
    if (group.length === FILES_A_REQUEST || (group.length && bytes + item.file.size > BYTES_A_REQUEST)) {
      yield group;
      [group, bytes] = [[], 0];
    }
    group.push(item);
    bytes += item.file.size;
  }
  yield group;
}

// A table that was picked directly is a code file. For one inside a folder, the server decides.
const isCodeFile = ({ path }) => CODE_FILE.test(path) && !path.includes("/");

async function send(found) {
  if (sending || !found.length) return;
  sending = true;
  Object.assign(bar, { hidden: false, max: found.length, value: 0 });
  let batch;
  try {
    const opening = new FormData(form);
    opening.append("more", "true");
    batch = await api("POST", "batches/", opening);
    for (const group of inRequests(found)) {
      status.textContent = `Sending ${bar.value + group.length} of ${found.length} files. Keep this page open.`;
      const body = new FormData();
      for (const item of group) {
        body.append(isCodeFile(item) ? "codes" : "file", item.file);
        if (!isCodeFile(item)) body.append("path", item.path);
      }
      body.append("more", String(bar.value + group.length < found.length));
      await api("POST", `batches/${batch.id}/files/`, body);
      bar.value += group.length;
    }
    sending = false;
    location.assign(`/batches/${batch.id}/`);
  } catch (error) {
    const sent = bar.value ? ` ${bar.value} files arrived. Send them all again: duplicates are not stored twice.` : "";
    status.textContent = error.message + sent;
    sending = false;
    if (batch) await api("POST", `batches/${batch.id}/files/`, new FormData()).catch(() => {});
  }
}

for (const input of form.querySelectorAll("input[type=file]")) {
  input.addEventListener("change", () => {
    send([...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
    input.value = "";
  });
}

document.addEventListener("dragover", (event) => {
  event.preventDefault();
  zone.classList.add("over");
});
document.addEventListener("dragleave", () => zone.classList.remove("over"));
document.addEventListener("drop", async (event) => {
  event.preventDefault();
  zone.classList.remove("over");
  // The browser empties the list at the first `await`, so read it now.
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const dropped = items.map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const found = [];
  for (const { entry, file } of dropped) {
    if (entry?.isDirectory) for await (const inner of filesUnder(entry)) found.push(inner);
    else found.push({ file, path: file.name });
  }
  send(found);
});

form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("beforeunload", (event) => sending && event.preventDefault());
