export function handler({ ticket }) {
  return { stamp: `${ticket} stamped` };
}
