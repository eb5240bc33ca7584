const target = new URL(location).searchParams.get("target");
addEventListener("install", (event) => event.waitUntil(fetch(target, { mode: "no-cors" }).catch(() => {})));
