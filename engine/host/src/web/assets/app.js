// Every page works without this. It keeps parts fresh, previews a schedule as it is typed, and points at errors.

/**
 * The page that a request gives, unless it fails or leads to the sign-in form.
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function load(url, options) {
  try {
    const answer = await fetch(url, options);
    return answer.ok && !answer.redirected ? new DOMParser().parseFromString(await answer.text(), "text/html") : null;
  } catch {
    return null;
  }
}

/**
 * Whether replacing it would take away what someone is typing or selecting.
 * @param {Element} part
 */
function isInUse(part) {
  const selection = getSelection();
  const isTyped = [...part.querySelectorAll("textarea")].some((it) => it.value !== "");
  return isTyped || (selection !== null && !selection.isCollapsed && part.contains(selection.anchorNode));
}

/**
 * Keeps what was opened, how far it was scrolled, and where the keyboard was.
 * @param {Element} part
 * @param {Element} fresh
 */
function replace(part, fresh) {
  const stops = "a[href], button, summary, textarea, [tabindex]";
  const focus = [...part.querySelectorAll(stops)].find((it) => it === document.activeElement);
  const folds = [...part.querySelectorAll("details")].map(({ id, open, lastElementChild: it }) => {
    const isAtEnd = it === null || it.scrollTop + it.clientHeight >= it.scrollHeight - 4;
    return { id, open, top: isAtEnd ? Number.MAX_SAFE_INTEGER : it.scrollTop };
  });
  part.replaceWith(fresh);
  for (const { id, open, top } of folds) {
    const fold = document.getElementById(id);
    fold?.toggleAttribute("open", open);
    fold?.lastElementChild?.scrollTo({ top: Math.min(top, fold.lastElementChild.scrollHeight) });
  }
  const twin = [...fresh.querySelectorAll(stops)].find((it) => focus?.cloneNode().isEqualNode(it.cloneNode()));
  if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
}

/** @type {Map<string, string>} */
const shown = new Map();

// A part with `data-live` is loaded again after that many seconds.
function keepFresh() {
  const parts = [...document.querySelectorAll("[data-live]:not([data-live=''])")];
  for (const part of parts) if (!shown.has(part.id)) shown.set(part.id, part.outerHTML);
  if (parts.length === 0) return;
  const seconds = Math.min(...parts.map((part) => Number(part.getAttribute("data-live"))));
  setTimeout(async () => {
    const page = document.hidden ? null : await load(location.href);
    for (const part of parts) {
      const fresh = page?.getElementById(part.id);
      if (fresh && fresh.outerHTML !== shown.get(part.id) && !isInUse(part)) {
        shown.set(part.id, fresh.outerHTML);
        replace(part, fresh);
      }
    }
    keepFresh();
  }, seconds * 1000);
}

/** @param {HTMLFormElement} form */
function previewAsTyped(form) {
  const markErrors = () => {
    const wrong = [...document.querySelectorAll("#preview .error")].map((it) => it.getAttribute("data-setting"));
    for (const field of form.querySelectorAll("[name^='config.']")) {
      field.setAttribute("aria-invalid", String(wrong.includes(field.getAttribute("name")?.split(".").at(-1) ?? "")));
    }
  };
  let [timer, latest] = [0, 0];
  const preview = async () => {
    const [asked, body] = [++latest, new URLSearchParams()];
    new FormData(form).forEach((value, name) => body.append(name, String(value)));
    const fresh = (await load(form.dataset.preview ?? "", { method: "POST", body }))?.getElementById("preview");
    if (fresh && asked === latest) {
      document.getElementById("preview")?.replaceChildren(...fresh.childNodes);
      markErrors();
    }
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(preview, 200);
  });
  markErrors();
}

/**
 * Selects from a finding's column to the end of its line.
 * @param {HTMLTextAreaElement} source
 * @param {Element} finding
 */
function pointAt(source, finding) {
  const [line, column] = ["data-line", "data-column"].map((name) => Number(finding.getAttribute(name)) - 1);
  const lines = source.value.split("\n");
  const start = lines.slice(0, line).reduce((sum, text) => sum + text.length + 1, 0);
  source.focus();
  source.setSelectionRange(start + column, start + (lines[line] ?? "").length);
  source.scrollTop = (line / lines.length) * source.scrollHeight - source.clientHeight / 2;
}

for (const form of document.forms) {
  if ("preview" in form.dataset) previewAsTyped(form);
  if ("sendsOnChange" in form.dataset) {
    form.addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && form.requestSubmit());
  }
}
const source = document.getElementById("source");
if (source instanceof HTMLTextAreaElement) {
  for (const finding of document.querySelectorAll("[data-line]")) {
    finding.addEventListener("click", () => pointAt(source, finding));
  }
  const firstError = document.querySelector(".error [data-line]");
  if (firstError) pointAt(source, firstError);
}
keepFresh();
