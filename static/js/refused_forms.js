// After the server refuses a form, the page reloads with the reason. This script restores what the user had entered.
const KEY = "irma-sent-form";
const KEPT = "input:is(:not([type]), [type=text], [type=number], [type=date], [type=checkbox], [type=radio]), select, textarea";

// A form with autocomplete="off" holds a patient's id or a PACS login, which must not be stored.
const forms = () => [...document.querySelectorAll("main form[method=post]:not([autocomplete=off], #sign-in)")];
const fieldsOf = (form) => [...form.querySelectorAll(KEPT)];
// Identifies a form across the reload. Hidden fields tell apart forms with one address, and change with the data.
function nameOf(form) {
  const hidden = [...form.querySelectorAll("[type=hidden]:not([name=csrfmiddlewaretoken])")].map((field) => field.value);
  return JSON.stringify([form.action, hidden, shapeOf(form)]);
}
const shapeOf = (form) => fieldsOf(form).map((field) => (field.type === "checkbox" ? field.value : field.name));
const kindOf = (form) => JSON.stringify([form.action, shapeOf(form)]);

addEventListener("submit", ({ target: form, defaultPrevented }) => {
  if (defaultPrevented || !forms().includes(form)) return;
  const fields = fieldsOf(form).map(({ value, checked }) => ({ value, checked }));
  sessionStorage.setItem(KEY, JSON.stringify({ name: nameOf(form), kind: kindOf(form), fields }));
});

/** Fill in the form that was posted. After a conflict its hidden fields differ, so the only one of its kind will do. */
function refillPosted(sent) {
  const alike = forms().filter((form) => kindOf(form) === sent.kind);
  const form = alike.length === 1 ? alike[0] : alike.find((each) => nameOf(each) === sent.name);
  if (form) fieldsOf(form).forEach((field, place) => Object.assign(field, sent.fields[place]));
  return form;
}

/** Fill in a filter form from the address that was refused, which the server puts after `#refused=`. */
function refillFilters() {
  const address = new URLSearchParams(location.hash.slice(1)).get("refused");
  if (!address) return undefined;
  history.replaceState(history.state, "", location.pathname + location.search);
  const { pathname, searchParams } = new URL(address, location);
  const form = [...document.forms].find((each) => each.method === "get" && new URL(each.action).pathname === pathname);
  for (const field of form ? fieldsOf(form) : []) {
    if (["checkbox", "radio"].includes(field.type)) field.checked = searchParams.getAll(field.name).includes(field.value);
    else field.value = searchParams.get(field.name) ?? "";
  }
  return form;
}

function showBeside(form, refusal) {
  form.closest("details")?.setAttribute("open", "");
  form.closest("dialog:not([open])")?.showModal();
  // The form may be far down the page.
  (form.closest(".case, .columns") ?? form).before(refusal);
  refusal.scrollIntoView({ block: "center" });
  fieldsOf(form)[0]?.focus({ preventScroll: true });
}

// A form that was sent after the sign-in had ended waits until its page is back.
if (!document.querySelector("#sign-in")) {
  const sent = JSON.parse(sessionStorage.getItem(KEY));
  sessionStorage.removeItem(KEY);
  const refusal = document.querySelector("main > .notice.error");
  const refused = refusal && (refillFilters() ?? (sent && refillPosted(sent)));
  if (refused) showBeside(refused, refusal);
}
