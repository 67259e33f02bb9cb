// Places 26 circles in the unit square, with no overlap, so that the sum of their radii is as large as it can be.
// It has ten seconds, and only what Node has built in. The checker allows no overlap at all, so leave a hair's gap.

/** @returns {number[][]} Each circle as [x, y, radius]. */
function pack() {
  // EVOLVE-BLOCK-START
  const columns = 7
  const place = (/** @type {number} */ index) => (index + 0.5) / columns
  return Array.from({ length: 26 }, (_, n) => [
    place(n % columns),
    place(Math.floor(n / columns)),
    0.5 / columns - 1e-9,
  ])
  // EVOLVE-BLOCK-END
}

console.log(JSON.stringify(pack()))
