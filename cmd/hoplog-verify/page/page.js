// The page takes files and demands, hands them to the worker, and shows its
// answer. Text from a bundle only ever becomes a text node.
"use strict";

const MAX_SMALL_FILE = 1 << 20;
const TONES = { VALID: "good", PASS: "good", WEAK: "warn", MISSING: "warn", INCOMPLETE: "warn" };
const WORST_FIRST = ["FAIL", "MISSING", "WEAK", "PASS"];

const byId = (id) => document.getElementById(id);
const form = byId("form");
const output = byId("output");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

async function compile() {
  const packed = Uint8Array.from(atob(byId("verifier").textContent), (c) => c.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
}

const compiled = compile();
// A worker that has answered serves the next request. One that is busy is ended.
let worker = null;
let busy = false;
// Requests are numbered, so that the answer on the page is always that of the form as it stands.
let newestRequest = 0;

function stopWorker() {
  worker?.terminate();
  worker = null;
  busy = false;
}

function startWorker(module) {
  const source = new Blob([byId("worker").textContent], { type: "text/javascript" });
  worker = new Worker(URL.createObjectURL(source));
  worker.onerror = (event) => crashed(event.message);
  worker.postMessage({ module });
}

function crashed(cause) {
  stopWorker();
  show("error", problem(`The verifier stopped before it reached a verdict: ${cause}`));
}

function ask(module, request) {
  const isWarm = worker !== null;
  if (!isWarm) startWorker(module);
  busy = true;
  const asked = worker;
  worker.onmessage = ({ data }) => {
    if (asked !== worker) return;
    if (data.ready) {
      worker.postMessage(request);
    } else if ("progress" in data) {
      byId("progress").value = data.progress;
    } else if ("answer" in data) {
      busy = false;
      showAnswer(data.answer);
    } else {
      crashed(data.crash);
    }
  };
  if (isWarm) worker.postMessage(request);
}

// readSmall returns a chosen file in base64, so that the verifier alone decodes its text.
async function readSmall(input) {
  const [file] = input.files;
  if (!file) return "";
  if (file.size > MAX_SMALL_FILE) throw new Error(`${file.name} has over 1 MiB. Is it the right file?`);
  if (file.size === 0) throw new Error(`${file.name} is empty.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

async function readForm() {
  const fields = form.elements;
  const list = (field, separator) => field.value.split(separator).map((item) => item.trim()).filter(Boolean);
  return {
    bundles: [...fields.bundles.files],
    trust: await readSmall(fields.trust),
    since: await readSmall(fields.since),
    plan: await readSmall(fields.plan),
    options: {
      signer: list(fields.signer, "\n"),
      require: list(fields.require, /[\s,]/),
      strict: fields.strict.checked,
      "allow-withheld": fields["allow-withheld"].checked,
      "expect-state": fields["expect-state"].value,
      "expect-head": fields["expect-head"].value.trim().toLowerCase(),
      "run-id": fields["run-id"].value.trim().toLowerCase(),
      subject: fields.subject.value,
    },
  };
}

async function verify() {
  const number = ++newestRequest;
  if (busy) stopWorker();
  const { bundles, trust } = form.elements;
  if (bundles.files.length === 0 || trust.files.length === 0) return show("waiting");
  const progress = element("progress");
  progress.id = "progress";
  show("working", element("label", "card", "Verifying…", progress));
  try {
    const [module, request] = await Promise.all([compiled, readForm()]);
    if (number === newestRequest) ask(module, request);
  } catch (error) {
    if (number === newestRequest) show("error", problem(error.message));
  }
}

function show(state, ...parts) {
  output.dataset.state = state;
  output.replaceChildren(...parts);
}

function problem(message) {
  return element("section", "verdict bad", element("h2", "", "No verdict"), element("p", "", message));
}

function card(title, ...children) {
  return element("section", "card", element("h2", "", title), ...children);
}

function showAnswer(answer) {
  if (answer.error) return show("error", problem(answer.error));
  const { report } = answer;
  const missesMark = report.verdict === "VALID" && !answer.passed;
  const tone = missesMark ? "warn" : (TONES[report.verdict] ?? "bad");
  const parts = [
    element("section", `verdict ${tone}`, element("h2", "", report.verdict), element("p", "", answer.conclusion)),
  ];
  if (report.claim) parts.push(claimCard(report.claim));
  parts.push(checksCard(report.checks));
  if (report.claim) parts.push(...resultCards(report.claim, answer));
  if (report.run) parts.push(...(report.parts ?? [report]).map(runCard));
  if (report.verdict === "VALID") parts.push(element("p", "dim", answer.not_proven));
  show("done", ...parts);
}

function claimCard(claim) {
  const sentences = [...(claim.notes ?? []), claim.rests_on].filter(Boolean);
  return card("Claim", element("p", "lead", claim.sentence), ...sentences.map((s) => element("p", "dim", s)));
}

function checksCard(checks) {
  const rows = WORST_FIRST.flatMap((status) => checks.filter((check) => check.status === status)).map((check) => {
    const detail = element("div", "", element("h3", "", check.name), element("p", "dim", check.detail));
    if (check.cure) detail.append(element("p", "", `Cure: ${check.cure}`));
    return element("li", TONES[check.status] ?? "bad", element("span", "badge", check.status), detail);
  });
  const made = card("Checks", element("ul", "checks", ...rows));
  const others = checks.filter((check) => check.status === "NOT_APPLICABLE").map((check) => check.name);
  if (others.length > 0) made.append(element("p", "dim others", `Not applicable: ${others.join(", ")}`));
  return made;
}

function resultCards(claim, answer) {
  const cards = [];
  if (claim.figures) cards.push(card("Figures", describe(claim.figures)));
  if (answer.cases.length > 0) {
    const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
    const head = element("thead", "", row("th", ["Case", "Outcome", "Basis", "Prompt", "Answer"]));
    const body = element("tbody", "", ...answer.cases.map((cells) => row("td", cells)));
    const cases = card("Cases", element("div", "scroll", element("table", "", head, body)));
    if (answer.more_cases > 0) cases.append(element("p", "dim", `hoplog show lists ${answer.more_cases} more.`));
    cards.push(cases);
  }
  return cards;
}

// describe lays out any JSON value, since each kind of run has figures of its own.
function describe(value) {
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  if (value === null || typeof value !== "object") return printable(String(value));
  if (Array.isArray(value)) return element("div", "", ...value.map((item) => element("div", "item", describe(item))));
  const entries = Object.entries(value).flatMap(([name, item]) => [
    element("dt", "", printable(name.replaceAll("_", " "))),
    element("dd", "", describe(item)),
  ]);
  return element("dl", "", ...entries);
}

// printable spells out the characters that are invisible or that reorder text.
function printable(text) {
  const spell = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  return text.replace(/[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, spell);
}

function runCard(report) {
  const { run, subject, state, reason, rules, hops, origin, head } = report;
  const known = Object.entries({ run, subject, state, reason, rules, hops, log: origin, head });
  const title = report.path ? printable(report.path) : "Run";
  return card(title, describe(Object.fromEntries(known.filter(([, value]) => value))));
}

// A dropped file is a bundle if it begins as a zip does, and otherwise the trust file.
async function takeDropped(files) {
  const chosen = { bundles: new DataTransfer(), trust: new DataTransfer() };
  for (const file of files) {
    const isBundle = file.name.endsWith(".hoplog") || (await file.slice(0, 4).text()) === "PK\x03\x04";
    chosen[isBundle ? "bundles" : "trust"].items.add(file);
  }
  if (chosen.trust.files.length > 1) throw new Error("Drop one trust file, with one or more bundles.");
  for (const [name, { files }] of Object.entries(chosen)) {
    if (files.length > 0) form.elements[name].files = files;
  }
}

form.addEventListener("input", verify);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (event.target.type === "file") return;
  event.preventDefault();
  takeDropped([...event.dataTransfer.files]).then(verify, (error) => {
    newestRequest++;
    stopWorker();
    show("error", problem(error.message));
  });
});
