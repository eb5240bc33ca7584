// The worker runs the Go verifier off the page's thread. Its first message is
// the compiled module, and each later one is a request for a verdict.
"use strict";

const BLOCK_SIZE = 1 << 18;
const CACHED_BLOCKS = 32;

// A ChosenFile reads a file in blocks, and says when it first reaches each one.
class ChosenFile {
  constructor(file, onProgress) {
    this.file = file;
    this.name = file.name;
    this.size = file.size;
    this.onProgress = onProgress;
    this.cache = new Map();
    this.reached = new Set();
  }

  // read returns up to length bytes, none at the end of the file, or null after an error.
  read(offset, length) {
    const index = Math.floor(offset / BLOCK_SIZE);
    const start = offset - index * BLOCK_SIZE;
    try {
      return this.block(index).subarray(start, start + length);
    } catch {
      return null;
    }
  }

  block(index) {
    let block = this.cache.get(index);
    if (!block) {
      const range = this.file.slice(index * BLOCK_SIZE, (index + 1) * BLOCK_SIZE);
      block = new Uint8Array(new FileReaderSync().readAsArrayBuffer(range));
    }
    // A Map keeps its keys in the order of insertion, so the first is the least recently used.
    this.cache.delete(index);
    this.cache.set(index, block);
    if (this.cache.size > CACHED_BLOCKS) this.cache.delete(this.cache.keys().next().value);
    if (!this.reached.has(index)) {
      this.reached.add(index);
      this.onProgress(block.length);
    }
    return block;
  }
}

async function start(module) {
  const go = new Go();
  go.run(await WebAssembly.instantiate(module, go.importObject));
  postMessage({ ready: true });
}

function judge({ bundles, ...request }) {
  const total = bundles.reduce((sum, file) => sum + file.size, 0);
  let read = 0;
  const onProgress = (bytes) => {
    read += bytes;
    postMessage({ progress: read / total });
  };
  const files = bundles.map((file) => new ChosenFile(file, onProgress));
  postMessage({ answer: JSON.parse(self.verify(JSON.stringify(request), files)) });
}

onmessage = async ({ data }) => {
  try {
    if (data.module) await start(data.module);
    else judge(data);
  } catch (error) {
    postMessage({ crash: String(error) });
  }
};
