// What a tab remembers over a reload: the token, and whatever is half written.

// Consoles under other prefixes share the origin's storage.
const prefix = `pawl ${new URL(".", location.href).pathname} `;

/** This serves alone if the storage is full or forbidden. @type {Map<string, unknown>} */
const memory = new Map();

/** @param {string} name @returns {any} what was kept, or undefined */
export function recall(name) {
  try {
    return memory.has(name) ? memory.get(name) : (JSON.parse(sessionStorage.getItem(prefix + name) ?? "null") ?? undefined);
  } catch {
    return undefined;
  }
}

/** @param {string} name @param {unknown} value undefined forgets it */
export function keep(name, value) {
  memory.set(name, value);
  try {
    sessionStorage.removeItem(prefix + name);
    if (value !== undefined) sessionStorage.setItem(prefix + name, JSON.stringify(value));
  } catch {
    // It lasts until a reload.
  }
}

export function forgetAll() {
  memory.clear();
  try {
    for (const key of Object.keys(sessionStorage)) if (key.startsWith(prefix)) sessionStorage.removeItem(key);
  } catch {
    // Then nothing was stored.
  }
}

/** @param {number} bytes @returns {string} that many random ones, in hexadecimal */
export const randomHex = (bytes) => Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (b) => b.toString(16).padStart(2, "0")).join("");

/**
 * Returns the idempotency key for sending a draft. It is the same as long as what is sent is the same.
 * @param {string} name the draft's
 * @param {unknown} content
 * @returns {string}
 */
export function keyFor(name, content) {
  const text = JSON.stringify(content);
  if (recall(`key ${name}`)?.text !== text) keep(`key ${name}`, { text, key: randomHex(16) });
  return recall(`key ${name}`).key;
}

/** @param {string} name a draft's, which is forgotten with its key */
export function dropDraft(name) {
  keep(name, undefined);
  keep(`key ${name}`, undefined);
}
