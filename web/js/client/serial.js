/** Runs tasks one at a time, in order. */
export class Serial {
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /** @template T @param {() => T | Promise<T>} task @returns {Promise<T>} */
  run(task) {
    const result = this.#last.then(task);
    this.#last = result.catch(() => {});
    return result;
  }

  /** Waits for the tasks that have been given so far, however they end. */
  async settled() {
    await this.#last;
  }
}
