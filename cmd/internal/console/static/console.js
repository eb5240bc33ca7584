// Wires the pages' forms to the browser's keys. Every page can be read without it.
import { publicKey, signApproval, signRelease } from "./keys.js";
import { follow } from "./live.js";

// A card that has just appeared or moved ignores clicks meant for what was there before.
const armDelay = 700;

function explain(error) {
  return error instanceof DOMException ? `This browser cannot sign with Ed25519: ${error.message}` : error.message;
}

function setFields(form, fields) {
  for (const [name, value] of Object.entries(fields)) {
    const input = form.elements[name] ?? form.appendChild(document.createElement("input"));
    Object.assign(input, { type: "hidden", name, value });
  }
}

async function answer(card, word) {
  const body = new URLSearchParams({ csrf: card.elements.csrf.value, answer: word, ...(await signApproval(card, word)) });
  const reply = await fetch(card.action, { method: "POST", body, headers: { Accept: "text/plain" } });
  if (!reply.ok) throw new Error(await reply.text());
  card.parentElement.focus({ preventScroll: true });
  markAnswered(card, word);
}

function markAnswered(card, word) {
  card.dataset.answered = word;
  card.querySelector(".state").textContent = word === "grant" ? "You have approved it. " : "You have denied it. ";
  for (const button of card.querySelectorAll("button")) button.disabled = true;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  const { key, sign } = form.dataset;
  if (form.method !== "post") return;
  if (form.ariaBusy === "true") return event.preventDefault();
  form.ariaBusy = "true";
  if (!key && !sign) return;
  event.preventDefault();
  try {
    if (sign === "approval") {
      await answer(form, event.submitter.value);
      form.ariaBusy = null;
    } else {
      setFields(form, sign ? await signRelease(form) : { key: await publicKey(key) });
      form.submit();
    }
  } catch (error) {
    form.querySelector(".problem").textContent = explain(error);
    form.ariaBusy = null;
  }
});

// Going back restores a page as it was left, with its form still busy.
addEventListener("pageshow", () => document.querySelectorAll("[aria-busy]").forEach((form) => (form.ariaBusy = null)));

const armed = new WeakMap();

async function arm(card) {
  const place = card.offsetTop;
  if (armed.get(card) === place || card.dataset.answered) return;
  armed.set(card, place);
  const buttons = card.querySelectorAll("button");
  for (const button of buttons) button.disabled = true;
  try {
    const key = await publicKey("approver");
    if (card.dataset.granted.split(" ").includes(key)) return markAnswered(card, "grant");
    if (!card.dataset.approvers.split(" ").includes(key)) {
      throw new Error("This browser's key is not among this action's approvers. Answer with hoplog approve, or in the browser that started the task.");
    }
    await new Promise((resolve) => setTimeout(resolve, armDelay));
    if (armed.get(card) === place) for (const button of buttons) button.disabled = false;
  } catch (error) {
    card.querySelector(".problem").textContent = explain(error);
  }
}

function prepare() {
  document.querySelectorAll('[data-sign="approval"]').forEach(arm);
}

for (const place of document.querySelectorAll("[data-public-key]")) {
  publicKey(place.dataset.publicKey).catch(explain).then((text) => (place.textContent = text));
}

document.addEventListener("change", ({ target }) => {
  if (target.dataset.limit) {
    target.setCustomValidity(target.files[0]?.size > Number(target.dataset.limit) ? "This file is over the limit stated below." : "");
    target.reportValidity();
  }
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-back]")) history.back();
  if (target.closest("#theme")) {
    const { dataset } = document.documentElement;
    const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = dataset.theme = dark ? "light" : "dark";
  }
});

// Every page counts the actions that wait, in its navigation and its title.
async function countWaiting(badge) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    const reply = await fetch("/waiting", { headers: { Accept: "text/plain" } }).catch(() => null);
    if (reply?.status === 403) return;
    if (!reply?.ok) continue;
    const count = Number(await reply.text());
    badge.textContent = count || "";
    document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
  }
}

prepare();
follow(prepare);
document.querySelectorAll("#waiting").forEach(countWaiting);
