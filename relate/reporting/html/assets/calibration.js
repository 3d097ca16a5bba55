// The reliability plot: what happened, against what was predicted.

figures.reliability = (holder, { points, titles, shares }) => {
  const bounded = (value) => (shares ? Math.min(Math.max(value, 0), 1) : value);
  const ends = (point) => [point.actual - 2 * point.stderr, point.actual + 2 * point.stderr].map(bounded);
  const range = extent(points.flatMap((point) => [point.predicted, ...ends(point)]));
  const written = shares ? percent : number;
  function axis(title) {
    if (!shares) return numericAxis(title, range, 5);
    return { title, range, marks: ticks(...range, 5).map((tick) => [tick, percent(tick)]) };
  }
  const { picture, x, y } = chart("Reliability plot", axis(titles.predicted), axis(titles.actual));
  const line = (through) => `M${through.map(([along, up]) => `${x(along)} ${y(up)}`).join("L")}`;
  const stroke = UNORDERED[0];

  const diagonal = line(range.map((end) => [end, end]));
  const curve = line(points.map((point) => [point.predicted, point.actual]));
  picture.append(
    svg("path", { d: diagonal, stroke: AXIS_GREY, "stroke-dasharray": "4 4" }),
    svg("path", { d: curve, stroke, fill: "none", "stroke-width": 2 }),
  );
  for (const point of points) {
    const dot = svg("circle", { cx: x(point.predicted), cy: y(point.actual), r: 3.5, fill: stroke });
    const words = `${whole(point.rows)} rows\npredicted: ${written(point.predicted)}\nactual: ${written(point.actual)}`;
    picture.append(
      svg("path", { d: line(ends(point).map((end) => [point.predicted, end])), stroke }),
      withTooltip(dot, words),
    );
  }
  holder.append(picture);
};
