/** crypto.randomUUID is missing on a plain HTTP page. */
export function randomId() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(16).padStart(8, '0')).join('');
}
