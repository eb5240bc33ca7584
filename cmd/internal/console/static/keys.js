// The browser's signing keys. Each is made here and cannot be exported: a script
// can ask for a signature, but cannot read the key.

const utf8 = (text) => new TextEncoder().encode(text);
const base64 = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));
export const hex = (bytes) => [...new Uint8Array(bytes)].map((b) => b.toString(16).padStart(2, "0")).join("");
export const sha256 = (bytes) => crypto.subtle.digest("SHA-256", bytes);

function result(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

// The lock keeps two tabs from each making a key.
function keyPair(role) {
  return navigator.locks.request("hoplog keys", async () => {
    const opening = indexedDB.open("hoplog", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys");
    const db = await result(opening);
    const store = (mode) => db.transaction("keys", mode).objectStore("keys");
    try {
      let pair = await result(store("readonly").get(role));
      if (!pair) {
        pair = await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
        await result(store("readwrite").add(pair, role));
      }
      return pair;
    } finally {
      db.close();
    }
  });
}

// publicKey returns a role's key as a signed-note verifier key.
export async function publicKey(role) {
  const name = `browser-${role}`;
  const raw = await crypto.subtle.exportKey("raw", (await keyPair(role)).publicKey);
  const data = [1, ...new Uint8Array(raw)];
  const hash = await sha256(Uint8Array.from([...utf8(name + "\n"), ...data]));
  return `${name}+${hex(hash).slice(0, 8)}+${base64(data)}`;
}

async function sign(role, message) {
  const signature = await crypto.subtle.sign("Ed25519", (await keyPair(role)).privateKey, message);
  return { key: await publicKey(role), signature: base64(signature) };
}

// The server supplies the lines that name the action. The digest of the text
// and the answer are added here, from what the card shows and what was pressed.
export async function signApproval(card, answer) {
  const preamble = card.dataset.preamble;
  if (!/^hoplog\/1 approval\n.+\n[0-9a-f]{32}\naction \d+\nrequest [0-9a-f ]+\nexpires \S+\n$/.test(preamble)) {
    throw new Error("This card does not describe an approval, so it was not signed.");
  }
  const shown = hex(await sha256(utf8(card.querySelector("[data-signed]").textContent)));
  return sign("approver", utf8(`${preamble}text ${shown}\nanswer ${answer}\n`));
}

// The server supplies the unsigned release leaf. It is signed only if it is for
// the run that the page shows, and follows the ending that the page shows.
export async function signRelease(form) {
  if (form.dataset.reviewer !== (await publicKey("reviewer"))) {
    throw new Error("This browser does not hold the run's reviewer key. Use the browser that created the run, at the same address.");
  }
  const shown = (name) => form.querySelector(`[data-signed="${name}"]`).textContent;
  const leaf = Uint8Array.from(atob(form.elements.leaf.value), (c) => c.charCodeAt(0));
  if (leaf[0] !== 1 || leaf[1] !== 4 || hex(leaf.slice(18, 34)) !== shown("run") || hex(leaf.slice(42, 74)) !== shown("head")) {
    throw new Error("This is not the release of the run shown, so it was not signed.");
  }
  return sign("reviewer", Uint8Array.from([...utf8(`hoplog/1 release\n${shown("log")}\n${shown("run")}\n`), ...leaf]));
}
