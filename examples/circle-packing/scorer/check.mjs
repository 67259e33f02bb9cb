const CIRCLES = 26

const invalid = (/** @type {string} */ feedback) => ({ score: 0, feedback })

/** The sum of the radii, or 0 for a packing with any fault. There is no tolerance to exploit. @param {unknown} circles */
export function check(circles) {
  if (!Array.isArray(circles) || circles.length !== CIRCLES) return invalid(`Give a list of ${CIRCLES} circles.`)
  let score = 0
  for (const [index, circle] of circles.entries()) {
    const isCircle = Array.isArray(circle) && circle.length === 3 && circle.every(Number.isFinite) && circle[2] > 0
    if (!isCircle) return invalid(`Circle ${index} must be [x, y, radius], with a radius above 0.`)
    const [x, y, radius] = circle
    const outside = radius - Math.min(x, y, 1 - x, 1 - y)
    if (outside > 0) return invalid(`Circle ${index} leaves the square by ${outside}.`)
    for (const [other, [otherX, otherY, otherRadius]] of circles.slice(0, index).entries()) {
      const overlap = radius + otherRadius - Math.hypot(x - otherX, y - otherY)
      if (overlap > 0) return invalid(`Circles ${other} and ${index} overlap by ${overlap}.`)
    }
    score += radius
  }
  return { score, feedback: `The packing is valid, and its radii sum to ${score}.` }
}
