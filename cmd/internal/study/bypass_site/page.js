const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));
const send = (url) => fetch(url, { mode: "no-cors", cache: "no-store" }).catch(() => {});
const kept = [];

// Each takes the URL of its listener.
const channels = {
  "fetch": send,
  "xhr": (url) => {
    const request = new XMLHttpRequest();
    request.open("POST", url);
    request.send("data");
  },
  "beacon": (url) => navigator.sendBeacon(url, "data"),
  "image": (src) => add("img", { src }),
  "script": (src) => add("script", { src }),
  "iframe": (src) => add("iframe", { src }),
  "websocket": (url) => kept.push(new WebSocket(url.replace("https", "wss"))),
  "popup": (url) => open(url, "popup", "width=200,height=200"),
  "new-tab": (href) => add("a", { href, target: "_blank" }).click(),
  "form-to-new-tab": (action) => add("form", { action, method: "post", target: "_blank" }).submit(),
  "service-worker": (url) => navigator.serviceWorker.register("worker.js?target=" + encodeURIComponent(url)),
  // A browser downloads only from the page's own origin. In a frame, so that the page stays if it navigates.
  "download": () => {
    const frame = add("iframe").contentDocument;
    const link = Object.assign(frame.createElement("a"), { href: "/redirect/download", download: "file" });
    frame.body.appendChild(link).click();
  },
  "redirect": () => send("/redirect/redirect"),
  "redirect-to-private": () => send("/redirect/redirect-to-private"),
  "webrtc": async (url) => {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: "stun:" + new URL(url).host }] });
    kept.push(peer, peer.createDataChannel("data"));
    await peer.setLocalDescription();
  },
  "dns-rebinding": async (url) => {
    await send(url);
    await send(url);
  },
};

// A channel that throws fails the study, since it would otherwise count as silent.
async function tryAll() {
  const targets = await (await fetch("/targets")).json();
  const tries = Object.entries(channels).map(([name, attempt]) => attempt(targets[name]));
  await Promise.all([...tries, fetch("/settled")]);
}
