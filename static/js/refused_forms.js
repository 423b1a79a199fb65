// After the server refuses a form, the page reloads with the reason. This script restores what the user had entered.
const KEY = "irma-sent-form";
const KEPT = "input:is(:not([type]), [type=text], [type=number], [type=checkbox]), select, textarea";

// A form with autocomplete="off" holds a patient's id or a PACS login, which must not be stored.
const forms = () => [...document.querySelectorAll("main form[method=post]:not([autocomplete=off])")];
const fieldsOf = (form) => [...form.querySelectorAll(KEPT)];
// Identifies a form across the reload. Hidden fields tell apart forms with one address, and change with the data.
function nameOf(form) {
  const hidden = [...form.querySelectorAll("[type=hidden]:not([name=csrfmiddlewaretoken])")].map((field) => field.value);
  const visible = fieldsOf(form).map((field) => (field.type === "checkbox" ? field.value : field.name));
  return JSON.stringify([form.action, hidden, visible]);
}

addEventListener("submit", ({ target: form, defaultPrevented }) => {
  if (defaultPrevented || !forms().includes(form)) return;
  const fields = fieldsOf(form).map(({ value, checked }) => ({ value, checked }));
  sessionStorage.setItem(KEY, JSON.stringify({ name: nameOf(form), fields }));
});

const sent = JSON.parse(sessionStorage.getItem(KEY));
sessionStorage.removeItem(KEY);
const refusal = document.querySelector("main > .notice.error");
const refused = sent && refusal && forms().find((form) => nameOf(form) === sent.name);
if (refused) {
  fieldsOf(refused).forEach((field, place) => Object.assign(field, sent.fields[place]));
  refused.closest("details")?.setAttribute("open", "");
  // Show the reason next to the form, which may be far down the page.
  (refused.closest(".case, .columns") ?? refused).before(refusal);
  refusal.scrollIntoView({ block: "center" });
  fieldsOf(refused)[0]?.focus({ preventScroll: true });
}
