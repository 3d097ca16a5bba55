// A mark's values, for a pointer that is over it, or a finger that lands near it.

// In pixels. A fingertip covers about this far from its middle.
const FINGER = 22;
const tooltip = { box: document.getElementById("tooltip"), byTouch: false };

function withTooltip(node, text) {
  node.dataset.tooltip = text;
  return node;
}

// The mark in the same picture that is nearest to a touch, if any is under the finger.
function markNear({ target, clientX, clientY }) {
  let [nearest, least] = [null, FINGER];
  for (const mark of target.closest("svg")?.querySelectorAll("[data-tooltip]") ?? []) {
    const { x, y, width, height } = mark.getBoundingClientRect();
    const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
    if (distance < least) [nearest, least] = [mark, distance];
  }
  return nearest;
}

function showTooltip(event) {
  const { box } = tooltip;
  tooltip.byTouch = event.pointerType === "touch";
  const mark = event.target.closest("[data-tooltip]") ?? (tooltip.byTouch ? markNear(event) : null);
  box.hidden = !mark;
  if (!mark) return;
  box.textContent = mark.dataset.tooltip;
  box.style.left = "0"; // or its old place would squeeze it
  // Beside a pointer or above a finger, but inside the window.
  const below = tooltip.byTouch ? -FINGER - box.offsetHeight : 14;
  const left = Math.min(event.clientX + 14, innerWidth - box.offsetWidth - 20);
  const top = Math.min(event.clientY + below, innerHeight - box.offsetHeight - 4);
  box.style.left = `${Math.max(4, left)}px`;
  box.style.top = `${Math.max(4, top)}px`;
}
document.body.addEventListener("pointermove", showTooltip);
document.body.addEventListener("pointerdown", showTooltip);
document.body.addEventListener("pointerleave", () => (tooltip.box.hidden ||= !tooltip.byTouch));
addEventListener("scroll", () => (tooltip.box.hidden = true));
