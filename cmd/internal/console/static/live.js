// Keeps a page up to date while it holds an element with the id "live". The
// server renders the page anew, and the differences are carried over node by
// node, so that focus and typed text survive and no string becomes markup.

function fetchPage() {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.pathname + location.search);
    request.responseType = "document";
    request.onload = () => (request.response ? resolve(request.response) : reject());
    request.onerror = reject;
    request.send();
  });
}

function morph(now, next) {
  if (now.nodeType !== Node.ELEMENT_NODE) {
    if (now.nodeValue !== next.nodeValue) now.nodeValue = next.nodeValue;
    return;
  }
  // What a person may be about to sign never changes under their eyes.
  if (now.hasAttribute("data-keep") || now.isEqualNode(next)) return;
  for (const { name } of [...now.attributes]) if (!next.hasAttribute(name)) now.removeAttribute(name);
  for (const { name, value } of next.attributes) if (now.getAttribute(name) !== value) now.setAttribute(name, value);

  const id = (node) => node.getAttribute?.("id") ?? null;
  let cursor = now.firstChild;
  const dropUpTo = (end) => {
    while (cursor !== end) {
      const gone = cursor;
      cursor = cursor.nextSibling;
      gone.remove();
    }
  };
  for (const child of [...next.childNodes]) {
    let match = cursor;
    while (match && id(child) && id(match) !== id(child)) match = match.nextSibling;
    if (match?.nodeName === child.nodeName && id(match) === id(child)) {
      dropUpTo(match);
      cursor = match.nextSibling;
      morph(match, child);
    } else {
      now.insertBefore(child, cursor);
    }
  }
  dropUpTo(null);
}

// follow calls changed after each update.
export async function follow(changed) {
  const page = document.documentElement;
  if (document.querySelector("#thread ~ #live")) scrollTo(0, page.scrollHeight);
  for (let live; (live = document.getElementById("live")); ) {
    await new Promise((resolve) => setTimeout(resolve, live.dataset.interval));
    if (document.hidden || document.querySelector('[aria-busy="true"]')) continue;
    const next = await fetchPage().catch(() => null);
    document.getElementById("offline").hidden = next !== null;
    if (!next) continue;
    if (next.body.className !== document.body.className || next.head.children.length !== document.head.children.length) {
      return location.reload();
    }
    const atEnd = document.getElementById("thread") && page.scrollHeight - scrollY - innerHeight < 60;
    morph(document.getElementById("main"), next.getElementById("main"));
    document.title = next.title;
    changed();
    if (atEnd) scrollTo(0, page.scrollHeight);
  }
}
